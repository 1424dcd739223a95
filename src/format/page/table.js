/* The table of the functions in the zoomed frame. */
/* exported Table, shareCell, changeCells */
/* global byId, formatChange, formatCount, formatPercent, make, nameButtons, withSwatch, zoomedName */
"use strict";

const TABLE_ROWS = 200; /* at first, and with each call for more */
const PLACES = new Map([
	["self", "Its own time"],
	["callees", "Its total, with what it calls"],
	["one frame", "Its most changed frame. In all, the function did not change"],
]);

function shareCell(measure, value, whole) {
	return make("td", formatPercent(value, whole), { title: measure.quantity(value) });
}

function changeCells(measure, amounts, verdict) {
	return [make("td", measure.amount(amounts.before)), make("td", measure.amount(amounts.after)),
		make("td", formatChange(amounts), { className: verdict })];
}

/* A column with a `rank` sorts by it, from the largest. `cells` come before the function's name. */
const PROFILE_LAYOUT = {
	columns: [
		{ title: "Self", rank: row => row.self.after, isDefault: true },
		{ title: "Total", rank: row => row.total.after },
		{ title: "Function" },
	],
	cells: ({ measure, zoomed }, row) => [row.self, row.total].map(part => shareCell(measure, part.after, zoomed.weight)),
	colours: row => [row.frame.kind],
	caption: scene => `Shares of ${zoomedName(scene)}: ${scene.measure.quantity(scene.zoomed.weight)}`,
};

const COMPARISON_LAYOUT = {
	columns: [
		{ title: "Before", rank: row => row.change.before },
		{ title: "After", rank: row => row.change.after },
		{ title: "Change", rank: row => row.importance, isDefault: true },
		{ title: "In", rank: row => -[...PLACES.keys()].indexOf(row.place) },
		{ title: "Function" },
	],
	cells: ({ measure }, row) => [...changeCells(measure, row.change, row.verdict),
		make("td", row.place, { className: "place", title: PLACES.get(row.place) })],
	colours: row => (row.goesBothWays ? ["grew", "shrank"] : [row.verdict]),
	caption: scene => `${scene.measure.title} of ${zoomedName(scene)}, before and after`,
};

class Table {
	constructor(model, address) {
		Object.assign(this, { address, layout: model.comparison ? COMPARISON_LAYOUT : PROFILE_LAYOUT, scene: null });
		this.lines = new Map(); /* by the number of their frame */
		this.headings = this.layout.columns.map(column =>
			make("th", make("button", column.title, { onclick: () => this.sortBy(column) }), { scope: "col" }));
		byId("headings").append(...this.headings);
		byId("more").onclick = () => this.fill(this.lines.size + TABLE_ROWS);
	}

	order() {
		const { columns } = this.layout, { sort } = this.scene.view;
		const column = columns.find(({ title }) => title.toLowerCase() === sort.replace(/^-/, ""));
		if (column)
			return { column, reversed: sort.startsWith("-") };
		return { column: columns.find(({ isDefault }) => isDefault), reversed: false };
	}

	sortBy(column) {
		const now = this.order(), reversed = now.column === column && !now.reversed;
		const sort = (reversed ? "-" : "") + column.title.toLowerCase();
		this.address.change({ sort: column.isDefault && !reversed ? "" : sort });
	}

	/* Choosing a row leaves the lines as they are, and so the focus and the scrolling. */
	show(scene) {
		const old = this.scene;
		this.scene = scene;
		if (!old || old.rows !== scene.rows || old.found !== scene.found || old.view.sort !== scene.view.sort) {
			this.sort();
			this.fill(Math.max(TABLE_ROWS, this.rows.filter(row => row.verdict && row.verdict !== "noise").length));
			byId("rows").scrollTop = 0;
		}
		byId("whole").textContent = this.layout.caption(scene);
		this.markChosen();
	}

	sort() {
		const { rows, found } = this.scene, { column, reversed } = this.order();
		const rank = column.rank || (() => 0);
		const byName = (a, b) => (a.frame.name > b.frame.name) - (a.frame.name < b.frame.name);
		this.rows = rows.filter(row => !found || found.frames[row.index])
			.sort((a, b) => (reversed ? -1 : 1) * (rank(b) - rank(a) || byName(a, b)));
		this.headings.forEach((heading, index) => {
			if (this.layout.columns[index] === column)
				heading.setAttribute("aria-sort", Boolean(column.rank) === reversed ? "ascending" : "descending");
			else
				heading.removeAttribute("aria-sort");
		});
	}

	fill(limit) {
		const { scene, layout } = this;
		const rows = this.rows.slice(0, limit), buttons = nameButtons(rows);
		this.lines = new Map(rows.map((row, place) => [row.index, make("tr",
			[...layout.cells(scene, row), make("td", withSwatch(buttons[place], ...layout.colours(row)))],
			{ onclick: () => this.choose(row.index) })]));
		byId("lines").replaceChildren(...this.lines.values());
		byId("more").hidden = rows.length === this.rows.length;
		byId("more").textContent = `Show more of the other ${formatCount(this.rows.length - rows.length)}`;
		this.markChosen();
	}

	markChosen() {
		for (const [frame, line] of this.lines)
			line.querySelector("button").setAttribute("aria-pressed", frame === this.scene.chosen);
	}

	choose(frame) {
		const { chosen, model } = this.scene;
		this.address.change({ function: frame === chosen ? "" : model.token(frame) });
		this.lines.get(frame).scrollIntoView({ block: "nearest" });
	}
}
