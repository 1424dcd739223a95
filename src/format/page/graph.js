/*
 * Draws the flame graph, roots at the top. The canvas is only as large as the screen, and is drawn
 * again as its tall parent scrolls.
 */
/* exported Graph, ROW_HEIGHT */
/* global fitName, nodeName, prepareCanvas, themeColours, verdictOf */
"use strict";

const ROW_HEIGHT = 19;
const MIN_WIDTH = 0.6;
const CALLERS_IN_SIGHT = 2; /* rows above the zoomed frame, if there is room */

/* Neighbours differ a little, and a name keeps its shade from one page to the next. */
function shadeOf(frame) {
	if (!frame.shade) {
		let sum = 0;
		for (let i = 0; i < frame.name.length; i++)
			sum = (sum * 31 + frame.name.charCodeAt(i)) % 1009;
		frame.shade = 0.7 + 0.3 * (sum % 16) / 15;
	}
	return frame.shade;
}

class Graph {
	constructor(element) {
		this.element = element;
		this.canvas = element.querySelector("canvas");
		this.scene = null;
		this.cursor = null; /* the node that the keyboard is on */
		this.hovered = null;
		this.rows = []; /* of boxes, from left to right */
		element.addEventListener("scroll", () => this.draw());
	}

	show(scene) {
		const moved = !this.scene || this.scene.zoomed !== scene.zoomed;
		this.scene = scene;
		if (moved) {
			this.cursor = this.cursor && scene.zoomed;
			this.layOut();
			const callers = Math.min(CALLERS_IN_SIGHT, Math.floor(this.element.clientHeight / ROW_HEIGHT / 4));
			this.element.scrollTop = (scene.zoomed.depth - callers) * ROW_HEIGHT;
		}
		this.draw();
	}

	layOut() {
		const { tree, zoomed } = this.scene;
		const width = this.element.clientWidth;
		const scale = width / zoomed.weight;
		this.rows = [];
		for (let node = zoomed; node; node = node.parent)
			this.rows[node.depth] = [{ node, x: 0, width }];
		for (let row = this.rows[zoomed.depth]; ;) {
			const next = [];
			for (const box of row.filter(({ node }) => node === zoomed || !node.members)) {
				let x = box.x;
				for (const node of tree.children(box.node)) {
					if (node.weight * scale >= MIN_WIDTH)
						next.push({ node, x, width: node.weight * scale });
					x += node.weight * scale;
				}
			}
			if (!next.length)
				break;
			this.rows.push(row = next);
		}
		this.canvas.parentElement.style.height = this.rows.length * ROW_HEIGHT + "px";
	}

	/* The name of the node's colour, and how strong it is. */
	paintOf(node) {
		const { model, tree, found } = this.scene;
		const frame = model.frames[node.frame];
		if (found && (node.members || [node.frame]).some(index => found.frames[index]))
			return ["match", frame ? 1 : 0.4];
		if (frame && frame.kind === "marker")
			return ["marker", 1];
		if (!model.comparison || node.members)
			return frame ? [frame.kind, shadeOf(frame)] : ["process", 1];
		const amounts = tree.amounts(node);
		const verdict = verdictOf(model.comparison, amounts);
		const ratio = Math.abs(amounts.after / amounts.before - 1);
		return [verdict, verdict === "noise" ? 1 : 0.5 + Math.min(ratio, 0.5)];
	}

	draw() {
		const { clientWidth, clientHeight, scrollTop } = this.element;
		const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
		const colour = themeColours();
		const characterWidth = context.measureText("0").width;
		const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT), 0);
		this.canvas.style.width = clientWidth + "px";
		this.canvas.style.height = clientHeight + "px";
		for (const row of this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2))
			for (const box of row)
				this.drawBox(context, box, box.node.depth * ROW_HEIGHT - scrollTop, colour, characterWidth);
	}

	drawBox(context, { node, x, width }, y, colour, characterWidth) {
		const { zoomed, found, chosen } = this.scene;
		const [paint, strength] = this.paintOf(node);
		const isChosen = chosen >= 0 && (node.members || [node.frame]).includes(chosen);
		const faded = node.depth < zoomed.depth || ((found || chosen >= 0) && paint !== "match" && !isChosen);
		const inner = width - Math.min(width / 4, 1);
		context.globalAlpha = strength * (faded ? 0.45 : 1);
		context.fillStyle = colour(paint);
		context.fillRect(x, y, inner, ROW_HEIGHT - 1);
		if (paint === "marker")
			this.hatch(context, x, y, inner, colour("paper"));
		context.globalAlpha = 1;
		if (node === this.hovered || node === this.cursor || isChosen) {
			const line = context.lineWidth = node === this.cursor || isChosen ? 2 : 1;
			context.strokeStyle = colour(isChosen && node !== this.cursor ? "accent" : "ink");
			context.strokeRect(x + line / 2, y + line / 2, Math.max(inner - line, 0), ROW_HEIGHT - 1 - line);
		}
		const room = Math.floor((width - 7) / characterWidth);
		const name = room > 0 ? nodeName(this.scene, node) : "";
		if (!name || room < Math.min(name.length, 3))
			return;
		context.fillStyle = colour("label");
		context.fillText(fitName(name, room), x + 4, y + ROW_HEIGHT / 2, width - 6);
	}

	/* Stripes, so that an incomplete stack does not depend on colour to be seen. */
	hatch(context, x, y, width, colour) {
		context.save();
		context.beginPath();
		context.rect(x, y, width, ROW_HEIGHT - 1);
		context.clip();
		context.beginPath();
		for (let left = x - ROW_HEIGHT; left < x + width; left += 9) {
			context.moveTo(left, y + ROW_HEIGHT);
			context.lineTo(left + ROW_HEIGHT, y);
		}
		context.globalAlpha = 0.3;
		context.lineWidth = 3;
		context.strokeStyle = colour;
		context.stroke();
		context.restore();
	}
}
