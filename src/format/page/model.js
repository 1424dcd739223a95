/*
 * The profile, and the sums that the page shows of it. Nothing here touches the document.
 *
 * The data has these fields:
 *   frames      [name, module, kind] of each
 *   stacks      for each, flat: its depth, how many frames it shares with the one before, the rest
 *   owners      [service, process] of each; either may be ""
 *   slices      [start, end, duration] of each: milliseconds of wall time, and nanoseconds
 *   entries     for each, flat: stack, slice, owner, value, samples
 *   comparison  only in a difference, and then slice 0 is before and slice 1 is after
 *
 * No tree is built in advance. A node is a list of stacks, and is split into children when it is
 * first drawn, so the work follows what is on the screen, and inverting is reading backwards.
 */
/* exported Model, formatAmount, formatPercent */
"use strict";

const ENTRY_SIZE = 5;
const UNITS = new Map([
	["nanoseconds", [1000, ["ns", "\u00b5s", "ms", "s"]]],
	["bytes", [1024, ["B", "KiB", "MiB", "GiB"]]],
]);

function formatAmount(value, unit) {
	const [step, names] = UNITS.get(unit) || [];
	if (!step || !value)
		return Math.round(value).toLocaleString("en");
	let index = 0;
	for (; index < 3 && Math.abs(value) >= step - 0.5; index++)
		value /= step;
	const size = Math.abs(value);
	return value.toFixed(index ? (size < 99.95) + (size < 9.995) : 0) + names[index];
}

function formatPercent(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return percent.toFixed(percent && percent < 1 ? 2 : 1) + "%";
}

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
		this.unit = data.unit;
		this.comparison = data.comparison;
		this.entries = data.entries;
		this.owners = data.owners.map(([service, process]) => ({ service, process }));
		this.slices = data.slices.map(([start, end, duration]) => ({ start, end, duration }));
		this.frames = data.frames.map(([name, module, kind]) => ({ name, module, kind }));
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

	/* Sums the entries that pass. `owners` and `slices` are arrays of booleans, or null for all. */
	select({ owners, slices, widths, inverted }) {
		const { entries, comparison } = this;
		const sums = new Sums(this.stackCount);
		for (let at = 0; at < entries.length; at += ENTRY_SIZE) {
			const stack = entries[at], slice = entries[at + 1];
			if ((owners && !owners[entries[at + 2]]) || (slices && !slices[slice]))
				continue;
			if (comparison && slice === 0) {
				sums.before[stack] += entries[at + 3] * comparison.scale;
				sums.samplesBefore[stack] += entries[at + 4];
			} else {
				sums.after[stack] += entries[at + 3];
				sums.samplesAfter[stack] += entries[at + 4];
			}
		}
		this.sums = sums;
		this.inverted = inverted;
		this.weights = sums.after.map((after, stack) =>
			(widths === "before" ? 0 : after) + (widths === "after" ? 0 : sums.before[stack]));
		const stacks = [];
		for (let stack = 0; stack < this.stackCount; stack++)
			if (sums.before[stack] || sums.after[stack])
				stacks.push(stack);
		this.root = this.makeNode(null, -1, stacks);
	}

	makeNode(parent, frame, stacks) {
		let weight = 0;
		for (const stack of stacks)
			weight += this.weights[stack];
		return { parent, frame, stacks, weight, depth: parent ? parent.depth + 1 : 0, children: null };
	}

	/* The node's callees or, inverted, its callers, in order of name; inverted, of weight. */
	children(node) {
		if (node.children)
			return node.children;
		const { paths, starts, inverted } = this;
		const groups = new Map();
		let last = -1, group = null;
		for (const stack of node.stacks) {
			if (starts[stack] + node.depth >= starts[stack + 1])
				continue;
			const frame = paths[inverted ? starts[stack + 1] - 1 - node.depth : starts[stack] + node.depth];
			if (frame !== last) {
				last = frame;
				group = groups.get(frame);
				if (!group)
					groups.set(frame, group = []);
			}
			group.push(stack);
		}
		node.children = Array.from(groups, ([frame, stacks]) => this.makeNode(node, frame, stacks))
			.filter(child => child.weight > 0);
		if (inverted)
			node.children.sort((a, b) => b.weight - a.weight);
		return node.children;
	}

	/* The node that has the same callers as `old`, from an earlier selection; or the nearest. */
	follow(old) {
		const frames = [];
		for (; old.parent; old = old.parent)
			frames.push(old.frame);
		let node = this.root;
		for (const frame of frames.reverse()) {
			const next = this.children(node).find(child => child.frame === frame);
			if (!next)
				break;
			node = next;
		}
		return node;
	}

	amounts(node) {
		if (!node.amounts) {
			const sum = new Sums(1);
			for (const stack of node.stacks)
				sum.add(0, this.sums, stack);
			node.amounts = sum.at(0);
		}
		return node.amounts;
	}

	/* The weight of the stacks that end at the node. */
	selfWeight(node) {
		return this.children(node).reduce((rest, child) => rest - child.weight, node.weight);
	}

	/* Self and total sums of each function below the node. A recursive one counts once. */
	functions(node) {
		const { paths, starts, sums } = this;
		const self = new Sums(this.frames.length), total = new Sums(this.frames.length);
		const seen = new Int32Array(this.frames.length).fill(-1);
		for (const stack of node.stacks) {
			const end = starts[stack + 1];
			for (let at = starts[stack]; at < end; at++) {
				const frame = paths[at];
				if (seen[frame] !== stack)
					total.add(frame, sums, stack);
				seen[frame] = stack;
			}
			if (end > starts[stack])
				self.add(paths[end - 1], sums, stack);
		}
		const rows = [];
		this.frames.forEach((frame, index) => {
			if (seen[index] >= 0 && frame.kind !== "process")
				rows.push({ frame, index, self: self.at(index), total: total.at(index) });
		});
		return rows;
	}

	/* Which frames match, and which stacks hold one of those. */
	search(matches) {
		const { paths, starts } = this;
		const frames = Uint8Array.from(this.frames, frame => matches(frame.name));
		const stacks = new Uint8Array(this.stackCount);
		for (let stack = 0; stack < this.stackCount; stack++)
			for (let at = starts[stack]; at < starts[stack + 1] && !stacks[stack]; at++)
				stacks[stack] = frames[paths[at]];
		return { frames, stacks };
	}

	matchedWeight(node, found) {
		return node.stacks.reduce((sum, stack) => sum + found.stacks[stack] * this.weights[stack], 0);
	}

	/* Each slice's value for these owners, and the part of it that a search has found. */
	timeline(owners, found) {
		const { entries } = this;
		const bars = this.slices.map(() => ({ value: 0, matched: 0 }));
		for (let at = 0; at < entries.length; at += ENTRY_SIZE) {
			if (owners && !owners[entries[at + 2]])
				continue;
			bars[entries[at + 1]].value += entries[at + 3];
			if (found && found.stacks[entries[at]])
				bars[entries[at + 1]].matched += entries[at + 3];
		}
		return bars;
	}

	ownerValues() {
		const values = this.owners.map(() => 0);
		for (let at = 0; at < this.entries.length; at += ENTRY_SIZE)
			values[this.entries[at + 2]] += this.entries[at + 3];
		return values;
	}

	/* "grew", "shrank" or "noise". This is comparison_judge() of src/profile/comparison.c. */
	verdict({ before, after, samplesBefore, samplesAfter }) {
		const { scale, comparesShares, chanceOfAfter, threshold, minChange, minShare, values, samples } =
			this.comparison;
		const size = Math.abs(after - before);
		if (size < minChange * before || size < minShare * Math.max(scale * values[0], values[1]))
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
}
