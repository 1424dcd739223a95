/* Joins the controls to the model, the graph and the strip. Names enter the document only as text. */
/* global Model, Graph, Strip, formatAmount, formatPercent */
"use strict";

const TABLE_ROWS = 200;
const KINDS = new Map([
	["process", "process"], ["native", "native"], ["inlined", "inlined"], ["nameless", "no name"],
	["jit", "JIT"], ["kernel", "kernel"], ["marker", "incomplete stack"],
]);
const VERDICTS = new Map([["grew", "grew"], ["shrank", "shrank"], ["noise", "within sampling noise"]]);

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const model = new Model(data);
const graph = new Graph(byId("graph"), model);
const hasTimes = !model.comparison && model.slices.filter(slice => slice.start).length > 1;
const strip = hasTimes ? new Strip(byId("strip"), model.slices, data.utc, select) : null;
const ownerChoices = [];
const table = { rows: [], found: null, column: 0, reversed: false };

function make(tag, text = "", properties = {}) {
	return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function withSwatch(element, colour) {
	element.style.setProperty("--swatch", `var(--${colour})`);
	return element;
}

function isPressed(id) {
	return byId(id).getAttribute("aria-pressed") === "true";
}

function toggle(id) {
	byId(id).setAttribute("aria-pressed", !isPressed(id));
}

function amount(value) {
	return formatAmount(value, model.unit);
}

function sidesText({ before, after }) {
	return `${amount(before)} before, ${amount(after)} after`;
}

function changeText({ before, after }) {
	if (!before)
		return after ? "new" : "";
	return (after >= before ? "+" : "\u2212") + formatPercent(Math.abs(after - before), before);
}

/* The lines of the tooltip and of the status bar. */
function describe(node) {
	const frame = model.frames[node.frame];
	const amounts = model.amounts(node);
	const lines = [graph.nameOf(node)];
	if (model.comparison) {
		lines.push(sidesText(amounts), `${changeText(amounts)}: ${VERDICTS.get(model.verdict(amounts))}`);
	} else {
		lines.push(`${amount(node.weight)}, ${formatPercent(node.weight, model.root.weight)} of all`);
		if (!model.inverted && frame && frame.kind !== "process")
			lines[1] += `; self ${amount(model.selfWeight(node))}`;
	}
	if (frame && frame.kind === "marker")
		lines.push("The callers of the frames under this one are unknown.");
	else if (frame && frame.module)
		lines.push(`${frame.kind === "inlined" ? "inlined " : ""}in ${frame.module}`);
	return lines;
}

function showStatus() {
	byId("status").textContent = describe(graph.cursor || graph.zoomed).join("  \u00b7  ");
}

function hover(event) {
	const node = event && graph.nodeAt(event), tooltip = byId("tooltip");
	if (node !== graph.hovered) {
		graph.hovered = node;
		graph.draw();
	}
	graph.canvas.style.cursor = node ? "pointer" : "";
	tooltip.hidden = !node;
	if (!node)
		return;
	tooltip.replaceChildren(...describe(node).map(line => make("div", line)));
	tooltip.style.left = 0; /* so that it takes its natural width */
	const below = event.clientY + 18 + tooltip.offsetHeight <= innerHeight;
	tooltip.style.top = event.clientY + (below ? 18 : -8 - tooltip.offsetHeight) + "px";
	tooltip.style.left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8) + "px";
}

function shareColumn(title, part) {
	return {
		title,
		rank: row => row[part].after,
		cell: row => make("td", formatPercent(row[part].after, graph.zoomed.weight), { title: amount(row[part].after) }),
	};
}

/* Ranked by the size of the change, with all that is noise below zero. */
function changeColumn(title, part) {
	const size = row => Math.abs(row[part].after - row[part].before);
	return {
		title,
		rank: row => (model.verdict(row[part]) === "noise" ? -1 / (1 + size(row)) : size(row)),
		cell: row => make("td", changeText(row[part]),
			{ className: model.verdict(row[part]), title: sidesText(row[part]) }),
	};
}

const nameColumn = {
	title: "Function",
	cell: ({ frame, self }) => {
		const cell = make("td");
		const exactly = `^${frame.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
		cell.append(withSwatch(make("button", frame.name, {
			title: `${frame.name}\n${frame.module}`,
			onclick: () => search(byId("search").value === exactly ? "" : exactly, false),
		}), model.comparison ? model.verdict(self) : frame.kind));
		return cell;
	},
};

const amountColumn = model.comparison ? changeColumn : shareColumn;
const columns = [amountColumn("Self", "self"), amountColumn("Total", "total"), nameColumn];

function showTable() {
	const { rank } = columns[table.column];
	const sign = table.reversed ? -1 : 1;
	const rows = table.rows.filter(row => !table.found || table.found.frames[row.index]);
	const byName = (a, b) => (a.frame.name > b.frame.name) - (a.frame.name < b.frame.name);
	for (const row of rows)
		row.rank = rank ? rank(row) : 0;
	rows.sort((a, b) => sign * (b.rank - a.rank || byName(a, b)));
	document.querySelectorAll("th").forEach((heading, index) => {
		if (index === table.column)
			heading.setAttribute("aria-sort", Boolean(rank) === table.reversed ? "ascending" : "descending");
		else
			heading.removeAttribute("aria-sort");
	});
	document.querySelector("tbody").replaceChildren(...rows.slice(0, TABLE_ROWS).map(row => {
		const line = make("tr");
		line.append(...columns.map(column => column.cell(row)));
		return line;
	}));
	byId("more").textContent = rows.length > TABLE_ROWS
		? `${(rows.length - TABLE_ROWS).toLocaleString("en")} more: search to find them` : "";
}

function chosenOwners() {
	return byId("owner").value ? ownerChoices[byId("owner").value] : null;
}

function showStrip() {
	if (!strip)
		return;
	const [start, end] = strip.extent().map(time => strip.timeText(time));
	const sameDay = start.slice(0, 10) === end.slice(0, 10);
	strip.bars = model.timeline(chosenOwners(), graph.found);
	strip.draw();
	byId("range").textContent = `${start} to ${sameDay ? end.slice(11) : end}${data.utc ? " UTC" : ""}` +
		(strip.range ? ` \u00b7 ${amount(model.root.weight)} selected` : "");
	byId("peak").textContent = (strip.range ? "Click to clear" : "Drag to choose a time") + " \u00b7 peak " +
		(model.unit === "nanoseconds" ? `${strip.peak().toFixed(2)} CPUs` : `${amount(strip.peak() * 1e9)}/s`);
}

function showMatched() {
	const { found, zoomed } = graph;
	const share = node => formatPercent(model.matchedWeight(node, found), node.weight);
	let text = found ? `${share(model.root)} matched` : "";
	if (found && zoomed.parent)
		text += `, ${share(zoomed)} of the zoomed frame`;
	byId("matched").textContent = text;
}

/* Text that is not a regular expression is taken as it is. Case matters only if a capital is typed. */
function matcher(text) {
	try {
		const pattern = new RegExp(text, text === text.toLowerCase() ? "i" : "");
		return name => pattern.test(name) || name.includes(text);
	} catch (error) {
		return name => name.includes(text);
	}
}

function search(text, narrowsTable = true) {
	if (byId("search").value !== text)
		byId("search").value = text;
	graph.found = text ? model.search(matcher(text)) : null;
	graph.draw();
	showMatched();
	showStrip();
	if (narrowsTable) {
		table.found = graph.found;
		showTable();
	}
}

function zoom(node) {
	graph.zoomed = node;
	graph.cursor = graph.cursor && node;
	graph.layOut();
	graph.reveal(node);
	table.rows = model.functions(node);
	showTable();
	showMatched();
	showStatus();
}

/* Sums the profile again after a filter has changed, and stays on the same frame if it can. */
function select() {
	model.select({
		owners: chosenOwners(),
		slices: strip && strip.selection(),
		widths: byId("widths").value,
		inverted: isPressed("invert"),
	});
	zoom(graph.zoomed ? model.follow(graph.zoomed) : model.root);
	showStrip();
}

function invert() {
	toggle("invert");
	graph.zoomed = null;
	select();
}

function reset() {
	byId("owner").value = "";
	graph.zoomed = graph.cursor = null;
	if (strip)
		strip.clear();
	select();
	search("");
}

function stepBack() {
	const active = document.activeElement.id;
	if (graph.zoomed.parent && active !== "search" && active !== "strip") {
		zoom(model.root);
	} else if (graph.found && active !== "strip") {
		search("");
	} else if (strip && strip.range) {
		strip.clear();
		select();
	} else {
		graph.element.focus();
	}
}

function repaint() {
	graph.layOut();
	if (strip)
		strip.draw();
}

function switchTheme() {
	const root = document.documentElement;
	root.className = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
	repaint();
}

function switchTable() {
	toggle("tabulate");
	byId("functions").hidden = !isPressed("tabulate");
}

const shortcuts = new Map([
	["/", () => byId("search").select()],
	["i", invert],
	["f", switchTable],
	["t", switchTheme],
	["0", reset],
	["?", () => byId("keys").showModal()],
]);

function onKey(event) {
	const { key, target } = event;
	const onGraph = target === graph.element || target === document.body;
	if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open)
		return;
	if (key === "Escape") {
		stepBack();
	} else if (key === "Enter" && target === byId("search")) {
		graph.element.focus();
	} else if (key === "Enter" && onGraph) {
		zoom(graph.cursor || graph.zoomed);
	} else if (key.startsWith("Arrow") && onGraph) {
		graph.moveCursor(key);
		showStatus();
	} else if (shortcuts.has(key) && !target.matches("input, select")) {
		shortcuts.get(key)();
	} else {
		return;
	}
	event.preventDefault();
}

function listOwners() {
	const values = model.ownerValues();
	const whole = values.reduce((a, b) => a + b, 0);
	for (const [label, field] of [["Services", "service"], ["Processes", "process"]]) {
		const sums = new Map();
		model.owners.forEach((owner, index) => sums.set(owner[field], (sums.get(owner[field]) || 0) + values[index]));
		sums.delete("");
		const group = make("optgroup", "", { label, hidden: !sums.size });
		for (const [name, value] of [...sums].sort((a, b) => b[1] - a[1])) {
			group.append(make("option", `${name} (${formatPercent(value, whole)})`, { value: ownerChoices.length }));
			ownerChoices.push(model.owners.map(owner => owner[field] === name));
		}
		byId("owner").append(group);
	}
	byId("owner").hidden = model.owners.length < 2;
}

function listColours() {
	const present = new Set(model.frames.map(frame => frame.kind));
	const kinds = [...KINDS].filter(([kind]) => present.has(kind) && (!model.comparison || kind === "marker"));
	for (const [colour, meaning] of model.comparison ? [...VERDICTS, ...kinds] : kinds)
		byId("legend").append(withSwatch(make("li", meaning), colour));
}

function listColumns() {
	columns.forEach(({ title }, index) => {
		const heading = make("th", "", { scope: "col" });
		heading.append(make("button", title, {
			onclick: () => {
				table.reversed = table.column === index && !table.reversed;
				table.column = index;
				showTable();
			},
		}));
		document.querySelector("thead tr").append(heading);
	});
}

function listen() {
	graph.canvas.onmousemove = hover;
	graph.canvas.onmouseleave = () => hover(null);
	graph.canvas.onclick = event => {
		graph.cursor = null;
		zoom(graph.nodeAt(event) || graph.zoomed);
		hover(event);
	};
	byId("search").oninput = event => search(event.target.value);
	byId("owner").onchange = byId("widths").onchange = select;
	byId("invert").onclick = invert;
	byId("reset").onclick = reset;
	byId("tabulate").onclick = switchTable;
	byId("theme").onclick = switchTheme;
	byId("explain").onclick = shortcuts.get("?");
	document.onkeydown = onKey;
	matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
	new ResizeObserver(repaint).observe(graph.element);
}

byId("timeline").hidden = !strip;
byId("widths").hidden = !model.comparison;
listOwners();
listColours();
listColumns();
select();
listen();
