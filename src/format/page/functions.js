/* Sums stacks by function. A stack counts once for a function, however often that recurs in it. */
/* exported sumFunctions, sumNeighbours */
/* global Sums */
"use strict";

class FrameSums extends Sums {
	constructor({ model, sums }) {
		super(model.frames.length);
		this.ofStacks = sums;
		this.compares = Boolean(model.comparison);
		this.latest = new Int32Array(model.frames.length).fill(-1);
	}

	/* The page's hottest code. Only a comparison needs all four sums. */
	count(frame, stack) {
		if (this.latest[frame] === stack)
			return;
		this.latest[frame] = stack;
		if (this.compares)
			this.add(frame, this.ofStacks, stack);
		else
			this.after[frame] += this.ofStacks.after[stack];
	}

	has(frame) {
		return this.latest[frame] >= 0;
	}
}

/* A row for each function in the stacks, with its `self` and `total` amounts. */
function sumFunctions(selection, stacks) {
	const { paths, starts, frames } = selection.model;
	const self = new FrameSums(selection), total = new FrameSums(selection);
	for (const stack of stacks) {
		const end = starts[stack + 1];
		for (let at = starts[stack]; at < end; at++)
			total.count(paths[at], stack);
		if (end > starts[stack])
			self.count(paths[end - 1], stack);
	}
	const rows = [];
	frames.forEach((frame, index) => {
		if (total.has(index) && frame.kind !== "process")
			rows.push({ frame, index, self: self.at(index), total: total.at(index) });
	});
	return rows;
}

/* Rows of the frames right above a function, for a `side` of -1, or right below it, for 1. */
function sumNeighbours(selection, stacks, frame, side) {
	const { paths, starts, frames } = selection.model;
	const sums = new FrameSums(selection);
	for (const stack of stacks) {
		const end = starts[stack + 1] - (side > 0);
		for (let at = starts[stack] + (side < 0); at < end; at++)
			if (paths[at] === frame)
				sums.count(paths[at + side], stack);
	}
	const weight = ({ total }) => total.before + total.after;
	return frames.flatMap((frame, index) => (sums.has(index) ? [{ frame, index, total: sums.at(index) }] : []))
		.sort((a, b) => weight(b) - weight(a));
}
