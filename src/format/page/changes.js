/* Judges and ranks the changes of a comparison, as src/profile/comparison.c does for `diff`. */
/* exported verdictOf, rankChanges */
"use strict";

const VERDICT_ORDER = ["grew", "shrank", "noise"];
const PLACE_ORDER = ["self", "callees", "one frame"];

/* Less than this is never a change. */
function leastChange({ scale, minShare, values }) {
	return minShare * Math.max(scale * values[0], values[1]);
}

function sizeOf({ before, after }) {
	return Math.abs(after - before);
}

/* "grew", "shrank" or "noise". This is comparison_judge(). */
function verdictOf(comparison, { before, after, samplesBefore, samplesAfter }) {
	const { comparesShares, chanceOfAfter, threshold, minChange, samples } = comparison;
	const size = Math.abs(after - before);
	if (size < minChange * before || size < leastChange(comparison))
		return "noise";
	const count = samplesBefore + samplesAfter;
	const expected = count * chanceOfAfter;
	if (!(Math.abs(samplesAfter - expected) > 0.5))
		return "noise";
	const seen = samplesAfter - 0.5 * Math.sign(samplesAfter - expected);
	const surprise = (a, b) => (a > 0 ? 2 * a * Math.log(a / b) : 0);
	let square = surprise(seen, expected) + surprise(count - seen, count - expected);
	if (comparesShares)
		square /= 1 - count / samples;
	if (!(Math.sqrt(square) >= threshold))
		return "noise";
	return after > before ? "grew" : "shrank";
}

/* For each function, the amounts of its frames that are red or blue, from this node down. */
function changedFrames(tree, top) {
	const { comparison } = tree.model;
	const changed = new Map();
	for (const open = [top]; open.length;) {
		const node = open.pop(), amounts = tree.amounts(node);
		if (Math.max(amounts.before, amounts.after) < leastChange(comparison))
			continue;
		if (verdictOf(comparison, amounts) !== "noise")
			(changed.get(node.frame) || changed.set(node.frame, []).get(node.frame)).push(amounts);
		for (const child of tree.children(node))
			open.push(child);
	}
	return changed;
}

/* Time that moved from one caller to another changes frames, but neither of the function's sums. */
function judgeRow(comparison, row, frames) {
	const candidates = [row.self, row.total, ...frames.sort((a, b) => sizeOf(b) - sizeOf(a))];
	const verdicts = candidates.map(amounts => verdictOf(comparison, amounts));
	const first = Math.max(verdicts.findIndex(verdict => verdict !== "noise"), 0);
	row.change = candidates[first];
	row.verdict = verdicts[first];
	row.place = PLACE_ORDER[first];
	row.goesBothWays = verdicts.includes("grew") && verdicts.includes("shrank");
	row.nearness = 0;
}

/* A stack's growth counts half as much for each changed function below. This is weigh_nearness(). */
function weighNearness({ model, sums }, stacks, rows) {
	const { paths, starts } = model;
	const changed = [], seen = new Int32Array(model.frames.length).fill(-1);
	for (const row of rows)
		if (row.verdict !== "noise" && row.place !== "one frame")
			changed[row.index] = row;
	for (const stack of stacks) {
		let weight = sums.after[stack] - sums.before[stack];
		for (let at = starts[stack + 1] - 1; at >= starts[stack]; at--) {
			const frame = paths[at];
			if (!changed[frame] || seen[frame] === stack)
				continue;
			seen[frame] = stack;
			changed[frame].nearness += weight;
			weight /= 2;
		}
	}
}

/*
 * Gives each row of the node's functions the `change` that speaks for it, that one's `verdict` and
 * `place`, and an `importance` by which they sort as the rows of `diff` do.
 */
function rankChanges(tree, node, rows) {
	const frames = changedFrames(tree, node);
	for (const row of rows)
		judgeRow(tree.model.comparison, row, frames.get(row.index) || []);
	weighNearness(tree.selection, node.stacks, rows);
	const part = row => (row.verdict === "noise" ? PLACE_ORDER.length : PLACE_ORDER.indexOf(row.place));
	const size = row => (row.place === "callees" ? row.nearness * (row.verdict === "grew" ? 1 : -1) : sizeOf(row.change));
	rows.sort((a, b) => part(a) - part(b) || VERDICT_ORDER.indexOf(a.verdict) - VERDICT_ORDER.indexOf(b.verdict) ||
		size(b) - size(a) || (a.frame.name > b.frame.name) - (a.frame.name < b.frame.name));
	rows.forEach((row, index) => (row.importance = -index));
}
