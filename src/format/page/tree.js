/*
 * Stacks as a tree. None of it is built in advance: a node is a list of stacks, and is split into
 * children when it is first drawn, so the work follows what is on the screen, and inverting is
 * reading backwards.
 *
 * An inverted tree has thousands of leaves side by side, most too narrow to click. So a long tail
 * of children is cut into bundles: nodes without a frame, whose children are their `members`.
 */
/* exported Tree */
/* global Sums */
"use strict";

const NO_FRAME = -1;
const NARROW_SHARE = 0.01; /* of the parent */
const BUNDLE_SHARE = 0.08;
const LEAST_TAIL = 8;
const BUNDLE_MARK = "-";

class Tree {
	constructor(selection, stacks, inverted) {
		Object.assign(this, { selection, model: selection.model, inverted });
		this.root = this.makeNode(null, NO_FRAME, stacks);
	}

	/* `depth` is its row, and `level` how many frames of each stack lie behind it. */
	makeNode(parent, frame, stacks, members = null) {
		const { weights } = this.selection;
		let weight = 0;
		for (const stack of stacks)
			weight += weights[stack];
		const depth = parent ? parent.depth + 1 : 0, level = parent ? parent.level + !members : 0;
		return { parent, frame, stacks, members, weight, depth, level, children: null, amounts: null };
	}

	/* The node's callees in order of name or, inverted, its callers in order of weight. */
	children(node) {
		if (!node.children)
			node.children = this.inverted ? this.bundle(node, this.split(node)) : this.split(node);
		return node.children;
	}

	split(node) {
		const { paths, starts } = this.model;
		const groups = new Map();
		let last = NO_FRAME, group = null;
		for (const stack of node.stacks) {
			if (starts[stack] + node.level >= starts[stack + 1])
				continue;
			const frame = paths[this.inverted ? starts[stack + 1] - 1 - node.level : starts[stack] + node.level];
			if (frame !== last) {
				last = frame;
				group = groups.get(frame);
				if (!group)
					groups.set(frame, group = []);
			}
			group.push(stack);
		}
		return Array.from(groups, ([frame, stacks]) => this.makeNode(node, frame, stacks))
			.filter(child => child.weight > 0);
	}

	bundle(node, children) {
		children.sort((a, b) => b.weight - a.weight);
		const wide = children.filter(child => child.weight >= NARROW_SHARE * node.weight).length;
		if (children.length - wide < LEAST_TAIL)
			return children;
		const tail = children.splice(wide);
		for (let first = 0, end = 0, weight = 0; end < tail.length;) {
			weight += tail[end++].weight;
			if (weight < BUNDLE_SHARE * node.weight && end < tail.length)
				continue;
			const run = tail.slice(first, end);
			const stacks = run.flatMap(child => child.stacks).sort((a, b) => a - b);
			children.push(run.length > 1 ? this.makeNode(node, NO_FRAME, stacks, run.map(child => child.frame)) : run[0]);
			[first, weight] = [end, 0];
		}
		return children;
	}

	/* The way to a node, for the address. A bundle is named only if no frame comes after it. */
	pathOf(node) {
		const steps = [];
		for (; node.members; node = node.parent)
			steps.push(BUNDLE_MARK + this.model.token(node.members[0]));
		for (; node.parent; node = node.parent)
			if (!node.members)
				steps.push(this.model.token(node.frame));
		return steps.reverse().join(".");
	}

	/* The node at the end of a path, or as far along it as these stacks go. */
	follow(path) {
		let node = this.root;
		for (const step of path ? path.split(".") : []) {
			const toBundle = step.startsWith(BUNDLE_MARK), token = step.slice(toBundle);
			const holds = child => (child.members || [child.frame]).some(frame => this.model.token(frame) === token);
			let next = this.children(node).find(holds);
			while (next && next.members && !toBundle)
				next = this.children(next).find(holds);
			if (!next || toBundle !== Boolean(next.members))
				break;
			node = next;
		}
		return node;
	}

	amounts(node) {
		if (!node.amounts) {
			const sum = new Sums(1);
			for (const stack of node.stacks)
				sum.add(0, this.selection.sums, stack);
			node.amounts = sum.at(0);
		}
		return node.amounts;
	}

	/* The weight of the stacks that end at the node. */
	selfWeight(node) {
		const { starts } = this.model;
		return this.weightWhere(node, stack => starts[stack] + node.level === starts[stack + 1]);
	}

	weightWhere(node, test) {
		return node.stacks.reduce((sum, stack) => (test(stack) ? sum + this.selection.weights[stack] : sum), 0);
	}
}
