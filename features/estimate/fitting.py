"""Fits the estimate: the ridge, then the networks and the ordered curves from what it found."""

from collections.abc import Iterator

import numpy as np

from features.columns import Order
from features.estimate.layout import ADDED, KNOTS, MAIN, MONOTONE, Layout, Tokenised, tokenise
from features.estimate.model import TOKEN, FittedEstimate, estimate
from features.estimate.networks import Networks, fit_networks
from features.estimate.order import ANY_OTHER, PLACEHOLDER, USUALLY_OVER, Fitted, monotone_curves
from features.estimate.ridge import Ridge, fit_ridge, fitted_values
from features.estimate.tokens import CURVE, LEVEL, Inputs, design_matrix, encode_texts, slots_of, token_table
from features.feature import History
from features.groups import MARKET, group_hashes
from features.items import Array


def fit_estimate(layout: Layout, history: History) -> FittedEstimate:
    # Every fold shares it.
    tokenised = blocks, _, design = history.context.items.derived(tokenise, layout, history.product)
    ridge = fit_ridge(design, history.log_prices, history.weights)

    kinds, roles = blocks["kind"][design.blocks], blocks["role"][design.blocks]
    targets = history.log_prices - fitted_values(design, ridge.weights * np.isin(roles, (ADDED, MONOTONE)))
    is_repeated = np.bincount(design.columns) > 1  # a word met once would only be learned by heart
    is_read = (roles == MAIN) & (ridge.weights != 0) & (is_repeated | (kinds == LEVEL))
    embedding_of = np.where(is_read, np.cumsum(is_read) - 1, -1).astype(np.int32)
    networks = fit_networks(design, embedding_of, np.array(layout.term_of), targets, ridge.noise)
    return _joined(layout, history, tokenised, ridge, networks, embedding_of)


def refit_estimate(layout: Layout, history: History, before: FittedEstimate) -> FittedEstimate:
    """The ridge is convex, so it moves only as far as the sales have. The networks are not, and are kept."""
    design = design_matrix(before.blocks, before.knots, layout.inputs(history.context))
    networks = Networks(before.embeddings, before.biases, before.output_weights, before.network_intercept.item())
    embedding_of = before.learned["embedding"][slots_of(before.tokens, design.tokens)]
    ridge = fit_ridge(design, history.log_prices, history.weights)
    return _joined(layout, history, Tokenised(before.blocks, before.knots, design), ridge, networks, embedding_of)


def _joined(
    layout: Layout, history: History, tokenised: Tokenised, ridge: Ridge, networks: Networks, embedding_of: Array
) -> FittedEstimate:
    (blocks, knots, design), kept = tokenised, np.flatnonzero(ridge.weights)
    table = token_table(design.tokens[kept], 2 << len(kept).bit_length())  # at most half full
    filled, learned = table.tokens != 0, np.array([(0, 0, -1)], TOKEN).repeat(len(table.tokens))
    for field, values in (("weight", ridge.weights), ("variance", ridge.variances), ("embedding", embedding_of)):
        learned[field][filled] = values[kept[table.columns[filled]]]
    free = FittedEstimate(
        blocks=blocks,
        knots=knots,
        prior_variances=ridge.prior_variances,
        tokens=table.tokens,
        learned=learned,
        embeddings=networks.embeddings,
        biases=networks.biases,
        output_weights=networks.output_weights,
        ridge_intercept=np.array(ridge.intercept),
        network_intercept=np.array(networks.intercept),
        **monotone_curves([], ridge.usual_noise, max(KNOTS)),
    )
    errors = (history.log_prices - ridge.intercept - fitted_values(design, ridge.weights))[history.priced]
    curves = list(_free_curves(layout, history, free, errors))
    return free._replace(**monotone_curves(curves, ridge.usual_noise, max(KNOTS)))


def _free_curves(
    layout: Layout, history: History, fitted: FittedEstimate, errors: Array
) -> Iterator[tuple[Fitted, Order]]:
    """For each column that keeps its order, what its blocks add up to, overall and within the first key that it has.

    `errors` are the ridge's, on the priced sales.
    """
    blocks = fitted.blocks
    for name, source in layout.sources.items():
        is_own = (blocks["kind"] == CURVE) & (blocks["source"] == source)
        if name not in history.orders or not is_own.any():
            continue
        key = next((key for key in blocks["key"][is_own].tolist() if key), 0)
        is_own &= np.isin(blocks["key"], (0, key))
        finest = np.argmax(blocks["size"] * is_own)
        knots, values = fitted.knots[finest, : blocks["size"][finest]], history.context.number(name)[history.priced]
        places = np.where(np.isnan(values), 0, 1 + np.searchsorted((knots[1:] + knots[:-1]) / 2, values))
        sold = group_hashes(history.context.items, layout.keys[key])[history.priced]
        groups = np.union1d([ANY_OTHER], sold)
        sales = np.zeros((len(groups), 1 + len(knots)))
        np.add.at(sales, (np.searchsorted(groups, sold), places), 1)

        own, points = blocks.copy(), np.r_[np.nan, knots]
        own["role"] = np.where(is_own, MAIN, MONOTONE)  # the others are passed over
        hashes = np.full((len(layout.keys), len(groups) * len(points)), MARKET)
        hashes[key] = groups.repeat(len(points)) if key else MARKET
        grid = Inputs(hashes, np.tile(points, (source + 1, len(groups))), encode_texts([]))
        prices = estimate(fitted._replace(blocks=own, ridge_intercept=np.array(0.0)), grid)[0]
        may_be_placeholder = (values < PLACEHOLDER) & (np.median(knots) > USUALLY_OVER)
        may_be_placeholder &= history.context.columns[name].effect is None
        effects = np.log(prices).reshape(sales.shape)
        yield Fitted(key, source, knots, groups, sales, effects, errors[may_be_placeholder]), history.orders[name]
