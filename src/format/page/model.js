/*
 * The profile, and the sums of the samples that pass the filters.
 *
 * The data has these fields:
 *   measures    [name, unit, title, summary, what is busy] of each thing that widths can stand for
 *   shown       the number of the one that the page opens with
 *   kinds       [name of its colour, meaning] of each kind of frame
 *   frames      [name, module, number of its kind] of each
 *   stacks      for each, flat: its depth, how many frames it shares with the one before, the rest
 *   owners      [service, process] of each; either may be ""
 *   slices      [start, end, duration] of each: milliseconds of wall time, and nanoseconds
 *   zones       [from when, offset from UTC, name] of each time zone, in milliseconds
 *   entries     for each, flat: stack, slice, owner, and then value and samples of each measure
 *   comparison  only in a difference, and then slice 0 is before and slice 1 is after
 */
/* exported Model, Sums */
/* global Clock, Measure */
"use strict";

const TOKEN_RANGE = 36 ** 7 - 1;

/* Values and sample counts, for each of `size` things. Without a comparison all is "after". */
class Sums {
	constructor(size) {
		this.before = new Float64Array(size);
		this.after = new Float64Array(size);
		this.samplesBefore = new Float64Array(size);
		this.samplesAfter = new Float64Array(size);
	}

	add(index, from, fromIndex) {
		this.before[index] += from.before[fromIndex];
		this.after[index] += from.after[fromIndex];
		this.samplesBefore[index] += from.samplesBefore[fromIndex];
		this.samplesAfter[index] += from.samplesAfter[fromIndex];
	}

	at(index) {
		return {
			before: this.before[index],
			after: this.after[index],
			samplesBefore: this.samplesBefore[index],
			samplesAfter: this.samplesAfter[index],
		};
	}
}

class Model {
	constructor(data) {
		this.measures = data.measures.map((fields, index) => new Measure(fields, index));
		this.usualMeasure = this.measures[data.shown];
		this.comparison = data.comparison;
		this.entries = data.entries;
		this.entrySize = 3 + 2 * this.measures.length;
		this.kinds = new Map(data.kinds);
		this.clock = new Clock(data.zones);
		this.owners = data.owners.map(([service, process]) => ({ service, process }));
		this.slices = data.slices.map(([start, end, duration], index) => ({ start, end, duration, index }));
		/* Those that have a time, in order of it. */
		this.times = this.comparison ? [] : this.slices.filter(slice => slice.start).sort((a, b) => a.start - b.start);
		this.frames = data.frames.map(([name, module, kind]) => ({ name, module, kind: data.kinds[kind][0], token: "" }));
		this.unpackStacks(data.stacks);
	}

	/* Stack i is this.paths, from this.starts[i] up to this.starts[i + 1]. */
	unpackStacks(packed) {
		const starts = [0];
		let size = 0;
		for (let at = 0; at < packed.length; at += 2 + packed[at] - packed[at + 1])
			starts.push(size += packed[at]);
		const paths = new Int32Array(size);
		for (let stack = 0, at = 0; at < packed.length; stack++) {
			const depth = packed[at++], shared = packed[at++], start = starts[stack];
			if (shared)
				paths.copyWithin(start, starts[stack - 1], starts[stack - 1] + shared);
			for (let i = shared; i < depth; i++)
				paths[start + i] = packed[at++];
		}
		this.starts = Int32Array.from(starts);
		this.paths = paths;
		this.stackCount = starts.length - 1;
	}

	/*
	 * What stands for a frame in the address. Unlike its name it is short, and unlike its number
	 * it means the same in a page that was written again.
	 */
	token(index) {
		const frame = this.frames[index];
		if (!frame.token) {
			const identity = (frame.kind === "inlined" ? "native" : frame.kind) + frame.name;
			let hash = 0;
			for (let i = 0; i < identity.length; i++)
				hash = (hash * 131 + identity.charCodeAt(i)) % TOKEN_RANGE;
			frame.token = hash.toString(36);
		}
		return frame.token;
	}

	/* Visits the entries of `owners`, which is an array of booleans, or null for all. */
	forEachEntry(measure, owners, visit) {
		const { entries, entrySize } = this;
		const place = 3 + 2 * measure.index;
		for (let at = 0; at < entries.length; at += entrySize)
			if (!owners || owners[entries[at + 2]])
				visit(entries[at], entries[at + 1], entries[at + 2], entries[at + place], entries[at + place + 1]);
	}

	/* The sums and the weight of each stack, and the stacks that have any. `slices` is like `owners`. */
	select({ measure, owners, slices, widths }) {
		const { comparison } = this;
		const sums = new Sums(this.stackCount);
		this.forEachEntry(measure, owners, (stack, slice, owner, value, samples) => {
			if (comparison && slice === 0) {
				sums.before[stack] += value * comparison.scale;
				sums.samplesBefore[stack] += samples;
			} else if (!slices || slices[slice]) {
				sums.after[stack] += value;
				sums.samplesAfter[stack] += samples;
			}
		});
		const weights = new Float64Array(this.stackCount), stacks = [];
		let weight = 0;
		for (let stack = 0; stack < this.stackCount; stack++) {
			const before = sums.before[stack], after = sums.after[stack];
			weight += weights[stack] = (widths === "before" ? 0 : after) + (widths === "after" ? 0 : before);
			if (before || after)
				stacks.push(stack);
		}
		return { model: this, sums, weights, stacks, weight };
	}

	/* Which frames pass the test, and which stacks hold one of those. */
	find(test) {
		const { paths, starts } = this;
		const frames = Uint8Array.from(this.frames, test);
		const stacks = new Uint8Array(this.stackCount);
		for (let stack = 0; stack < this.stackCount; stack++)
			for (let at = starts[stack]; at < starts[stack + 1] && !stacks[stack]; at++)
				stacks[stack] = frames[paths[at]];
		return { frames, stacks };
	}
}
