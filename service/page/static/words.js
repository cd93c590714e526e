// Numbers, dates and names as a person reads them. The locale is fixed, to match the service's own sentences.

const LOCALE = "en-GB";

export const whole = (number) => number.toLocaleString(LOCALE);
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const day = (iso) => new Date(iso).toLocaleDateString(LOCALE, { dateStyle: "medium", timeZone: "UTC" });
export const fold = (label) => String(label).trim().toLowerCase();
export const heading = (column) => column.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase());

export function percent(share, maximumFractionDigits = 0, signDisplay = "auto") {
  return share.toLocaleString(LOCALE, { style: "percent", maximumFractionDigits, signDisplay });
}

export const change = (share) => percent(share, 1, "exceptZero");

/** `currency` is a code such as EUR, a sign that several currencies share, or null. */
export function money(amount, currency) {
  const digits = amount < 0.1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: amount < 100 ? 2 : 0 };
  const options = { minimumFractionDigits: digits.maximumFractionDigits, ...digits };
  if (/^[A-Z]{3}$/.test(currency)) return amount.toLocaleString(LOCALE, { ...options, style: "currency", currency });
  return (currency ?? "") + amount.toLocaleString(LOCALE, options);
}
