/* Says what a node is, and what a share is a share of. */
/* exported VERDICTS, nodeName, scopeName, wholeName, zoomedName, sidesText, describeNode */
/* global fitName, formatChange, formatCount, formatPercent, verdictOf */
"use strict";

const VERDICTS = new Map([["grew", "grew"], ["shrank", "shrank"], ["noise", "within sampling noise"]]);
const SENTENCE_ROOM = 40; /* for a name among other words */

function ownName({ frames }, node, room) {
	if (node.members)
		return `${formatCount(node.members.length)} more: ${fitName(frames[node.members[0]].name, SENTENCE_ROOM)}, \u2026`;
	return fitName(frames[node.frame].name, room);
}

/* What is left of the zoom from before the graph was turned over; or "". */
function scopeName({ model, scope, inverted }) {
	if (!scope.parent)
		return "";
	const names = [];
	for (let node = scope; node.parent; node = node.parent)
		if (node === scope || (!inverted && !node.members))
			names.unshift(ownName(model, node, SENTENCE_ROOM));
	const shown = names.length > 2 ? [names[0], "\u2026", names[names.length - 1]] : names;
	return `${inverted ? "under" : "ending in"} ${shown.join(" \u2190 ")}`;
}

function nodeName(scene, node) {
	return node.parent ? ownName(scene.model, node, Infinity) : `all ${scopeName(scene)}`.trim();
}

/* All that the filters let through. */
function wholeName({ owner, times }) {
	if (owner)
		return times ? `${owner.name} in the chosen time` : owner.name;
	return times ? "the chosen time" : "all";
}

function zoomedName(scene) {
	if (scene.zoomed.parent)
		return ownName(scene.model, scene.zoomed, SENTENCE_ROOM);
	return scene.scope.parent ? nodeName(scene, scene.zoomed) : wholeName(scene);
}

function sidesText(measure, { before, after }) {
	return `${measure.amount(before)} before, ${measure.amount(after)} after`;
}

/* The lines of the tooltip and of the status bar. */
function describeNode(scene, node) {
	const { model, tree, measure } = scene;
	const frame = model.frames[node.frame];
	const lines = [nodeName(scene, node)];
	if (model.comparison) {
		const amounts = tree.amounts(node);
		lines.push(sidesText(measure, amounts),
			`${formatChange(amounts)}: ${VERDICTS.get(verdictOf(model.comparison, amounts))}`);
	} else {
		const share = formatPercent(node.weight, scene.selection.weight);
		lines.push(`${measure.quantity(node.weight)}, ${share} of ${wholeName(scene)}`);
		if (!scene.inverted && frame && frame.kind !== "process")
			lines[1] += `; self ${measure.amount(tree.selfWeight(node))}`;
	}
	if (node.members)
		lines.push("Each is too narrow to show. Zoom in to see them.");
	else if (frame && frame.kind === "marker")
		lines.push("Frames are missing from the stack here.");
	else if (frame && frame.module)
		lines.push(`${frame.kind === "inlined" ? "inlined " : ""}in ${frame.module}`);
	return lines;
}
