/* Makes elements and readies canvases. Names enter the document here, and only as text. */
/* exported byId, make, withSwatch, nameButtons, showTooltip, prepareCanvas, themeColours */
/* global tellApart */
"use strict";

const NAME_ROOM = 56; /* two lines of a table */

function byId(id) {
	return document.getElementById(id);
}

/* `content` is a string, or an array of strings and elements. */
function make(tag, content = [], properties = {}) {
	const element = Object.assign(document.createElement(tag), properties);
	element.append(...[].concat(content));
	return element;
}

/* With a second colour, it is half of each. */
function withSwatch(element, colour, second = colour) {
	element.style.setProperty("--swatch", `linear-gradient(90deg, var(--${colour}) 50%, var(--${second}) 50%)`);
	element.classList.add("swatch");
	return element;
}

/* A button for the frame of each row. No two read the same. */
function nameButtons(rows) {
	return tellApart(rows.map(row => row.frame), NAME_ROOM).map(({ frame, short, difference }) =>
		make("button", [make("span", short), ...(difference ? [make("small", difference)] : [])],
			{ className: "name", title: `${frame.name}\n${frame.module}` }));
}

/* Beside the pointer. Without lines, it is hidden. */
function showTooltip(lines, pointer) {
	const tooltip = byId("tooltip");
	tooltip.hidden = !lines;
	if (!lines)
		return;
	tooltip.replaceChildren(...lines.map(line => make("div", line)));
	tooltip.style.left = 0; /* so that it takes its natural width */
	const below = pointer.clientY + 18 + tooltip.offsetHeight <= innerHeight;
	tooltip.style.top = pointer.clientY + (below ? 18 : -8 - tooltip.offsetHeight) + "px";
	tooltip.style.left = Math.min(pointer.clientX + 12, innerWidth - tooltip.offsetWidth - 8) + "px";
}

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

/* A function from a colour's name to its value in the present theme. */
function themeColours() {
	const style = getComputedStyle(document.documentElement);
	const known = new Map();
	return name => {
		if (!known.has(name))
			known.set(name, style.getPropertyValue("--" + name).trim());
		return known.get(name);
	};
}
