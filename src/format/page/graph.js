/*
 * Draws the flame graph, roots at the top, and finds the frame under the pointer or the cursor.
 * The canvas is only as large as the screen, and is drawn again as its tall parent scrolls.
 */
/* exported Graph, prepareCanvas, themeColours */
"use strict";

const ROW_HEIGHT = 19;
const MIN_WIDTH = 0.6;

/* Sizes and clears the canvas, and returns a context that draws in CSS pixels. */
function prepareCanvas(canvas, width, height) {
	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	const context = canvas.getContext("2d");
	const style = getComputedStyle(canvas);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = `${style.fontSize} ${style.fontFamily}`;
	context.textBaseline = "middle";
	return context;
}

/* A function from a name in colours.css to its colour in the present theme. */
function themeColours() {
	const style = getComputedStyle(document.documentElement);
	const known = new Map();
	return name => {
		if (!known.has(name))
			known.set(name, style.getPropertyValue("--" + name).trim());
		return known.get(name);
	};
}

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
	constructor(element, model) {
		this.element = element;
		this.canvas = element.querySelector("canvas");
		this.model = model;
		this.zoomed = null;
		this.cursor = null; /* the node that the keyboard is on */
		this.hovered = null;
		this.found = null;
		this.rows = []; /* of boxes, from left to right */
		element.addEventListener("scroll", () => this.draw());
	}

	layOut() {
		const width = this.element.clientWidth;
		const scale = width / this.zoomed.weight;
		this.rows = [];
		for (let node = this.zoomed; node; node = node.parent)
			this.rows[node.depth] = [{ node, x: 0, width }];
		for (let row = this.rows[this.zoomed.depth]; ;) {
			const next = [];
			for (const box of row) {
				let x = box.x;
				for (const node of this.model.children(box.node)) {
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
		this.draw();
	}

	/* The name of the node's colour, and how strong it is. */
	paintOf(node) {
		const { model, found } = this;
		const frame = model.frames[node.frame];
		if (frame && found && found.frames[node.frame])
			return ["match", 1];
		if (frame && frame.kind === "marker")
			return ["marker", 1];
		if (!model.comparison)
			return frame ? [frame.kind, shadeOf(frame)] : ["process", 1];
		const amounts = model.amounts(node);
		const verdict = model.verdict(amounts);
		const ratio = Math.abs(amounts.after / amounts.before - 1);
		return [verdict, verdict === "noise" ? 1 : 0.5 + Math.min(ratio, 0.5)];
	}

	nameOf(node) {
		return node.parent ? this.model.frames[node.frame].name : "all";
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
		const [paint, strength] = this.paintOf(node);
		const faded = node.depth < this.zoomed.depth || (this.found && paint !== "match");
		const inner = width - Math.min(width / 4, 1);
		context.globalAlpha = strength * (faded ? 0.45 : 1);
		context.fillStyle = colour(paint);
		context.fillRect(x, y, inner, ROW_HEIGHT - 1);
		if (paint === "marker")
			this.hatch(context, x, y, inner, colour("paper"));
		context.globalAlpha = 1;
		if (node === this.hovered || node === this.cursor) {
			const line = context.lineWidth = node === this.cursor ? 2 : 1;
			context.strokeStyle = colour("ink");
			context.strokeRect(x + line / 2, y + line / 2, Math.max(inner - line, 0), ROW_HEIGHT - 1 - line);
		}
		const room = Math.floor((width - 7) / characterWidth);
		const name = this.nameOf(node);
		if (room < Math.min(name.length, 3))
			return;
		context.fillStyle = colour("label");
		context.fillText(name.length > room ? name.slice(0, room - 1) + "\u2026" : name,
			x + 4, y + ROW_HEIGHT / 2, width - 6);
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

	nodeAt({ clientX, clientY }) {
		const { left, top } = this.element.getBoundingClientRect();
		const row = this.rows[Math.floor((clientY - top + this.element.scrollTop) / ROW_HEIGHT)] || [];
		const box = row.find(({ x, width }) => clientX - left >= x && clientX - left < x + width);
		return box ? box.node : null;
	}

	/* Moves the cursor by an arrow key: to the caller, the widest callee, or a neighbour. */
	moveCursor(key) {
		const row = this.cursor && this.rows[this.cursor.depth];
		const index = row ? row.findIndex(box => box.node === this.cursor) : -1;
		if (index < 0) {
			this.cursor = this.zoomed;
		} else if (key === "ArrowUp") {
			this.cursor = this.cursor.parent || this.cursor;
		} else if (key === "ArrowDown") {
			const below = (this.rows[this.cursor.depth + 1] || []).filter(box => box.node.parent === this.cursor);
			if (below.length)
				this.cursor = below.reduce((a, b) => (b.width > a.width ? b : a)).node;
		} else {
			this.cursor = (row[index + (key === "ArrowLeft" ? -1 : 1)] || row[index]).node;
		}
		this.reveal(this.cursor);
		this.draw();
	}

	reveal(node) {
		const { element } = this;
		const top = node.depth * ROW_HEIGHT;
		element.scrollTop = Math.min(Math.max(element.scrollTop, top + ROW_HEIGHT - element.clientHeight), top);
	}
}
