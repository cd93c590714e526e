// Calls to the service, and the key that they carry.

const KEY = "goingrate-key";
const [dialog, input, refused, forget] = ["dialog", "#key", "#key-refused", "#forget"].map((s) =>
  document.querySelector(s),
);

forget.hidden = !sessionStorage.getItem(KEY);
forget.onclick = () => {
  sessionStorage.removeItem(KEY);
  location.reload();
};
dialog.querySelector("form").onsubmit = () => sessionStorage.setItem(KEY, input.value.trim());

/** A refusal is thrown as an Error with the problem document's `field`. A 401 asks for the key and tries again. */
export async function send(path, body) {
  const key = sessionStorage.getItem(KEY);
  const request = { method: body ? "POST" : "GET", body, headers: key ? { Authorization: `Bearer ${key}` } : {} };
  const reply = await fetch(`v1/${path}`, request).catch(() => {
    throw new Error("The service cannot be reached. Check that it is running, then try again.");
  });
  forget.hidden = !key || reply.status === 401;
  if (reply.ok) return reply;
  if (reply.status === 401) {
    await askForKey(key);
    return send(path, body);
  }
  const problem = await reply.json().catch(() => ({})); // a proxy answers in its own way
  throw Object.assign(new Error(problem.detail ?? `The service answered with error ${reply.status}.`), {
    field: problem.field,
  });
}

export const ask = async (path, item) => (await send(path, item && JSON.stringify(item))).json();

async function askForKey(tried) {
  sessionStorage.removeItem(KEY);
  if (!dialog.open) {
    refused.hidden = !tried;
    input.value = "";
    dialog.showModal();
  }
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  if (!sessionStorage.getItem(KEY)) throw new Error("A key is needed to see prices.");
}
