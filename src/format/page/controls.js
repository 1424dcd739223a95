/* The search box, the lists and the buttons above the graph, and the legend below it. */
/* exported Controls */
/* global VERDICTS, byId, formatPercent, make, scopeName, wholeName, withSwatch, zoomedName */
"use strict";

const OWNER_FIELDS = [["Services", "service"], ["Processes", "process"]];

function matchedText(scene) {
	const { found, tree, zoomed, selection } = scene;
	if (!found.frames.includes(1))
		return "No name matches";
	const has = stack => found.stacks[stack];
	const text = `${formatPercent(tree.weightWhere(selection, has), selection.weight)} of ${wholeName(scene)} matched`;
	if (!zoomed.parent && !scene.scope.parent)
		return text;
	return `${text}, ${formatPercent(tree.weightWhere(zoomed, has), zoomed.weight)} of ${zoomedName(scene)}`;
}

class Controls {
	constructor(model, address) {
		Object.assign(this, { model, address, scene: null });
		byId("measure").append(...model.measures.map(({ name, title }) => make("option", title, { value: name })));
		byId("measure").hidden = model.measures.length < 2;
		byId("owner").hidden = model.owners.length < 2;
		byId("widths").hidden = !model.comparison;
		this.listColours();
		this.listen();
	}

	listen() {
		const { address, model } = this;
		byId("search").oninput = ({ target }) => address.change({ search: target.value }, "search");
		byId("search").onblur = () => address.endGesture();
		byId("measure").onchange = ({ target }) =>
			address.change({ measure: target.value === model.usualMeasure.name ? "" : target.value });
		byId("owner").onchange = ({ target }) =>
			address.change({ service: "", process: "", ...target.selectedOptions[0].filter });
		byId("widths").onchange = ({ target }) => address.change({ widths: target.value });
		byId("scope").onclick = () => address.change({ [this.scene.scopeKey]: "" });
		byId("invert").onclick = () => address.change({ invert: this.scene.inverted ? "" : "1" });
		byId("tabulate").onclick = () => address.change({ table: address.view.table === "0" ? "" : "0" });
		byId("reset").onclick = () => address.reset();
		byId("explain").onclick = () => byId("keys").showModal();
	}

	show(scene) {
		const { view, owner } = scene;
		if (!this.scene || this.scene.measure !== scene.measure)
			this.listOwners(scene.measure);
		this.scene = scene;
		byId("summary").textContent = scene.measure.summary;
		byId("measure").value = scene.measure.name;
		byId("owner").value = owner ? `${owner.field}:${owner.name}` : "";
		byId("widths").value = scene.widths;
		byId("scope").hidden = !scene.scope.parent;
		byId("scope").firstChild.textContent = scopeName(scene);
		byId("invert").setAttribute("aria-pressed", scene.inverted);
		byId("tabulate").setAttribute("aria-pressed", view.table !== "0");
		byId("functions").hidden = view.table === "0";
		this.showSearch(scene);
	}

	showSearch(scene) {
		const { view, found } = scene;
		const fault = found ? found.fault : "";
		if (byId("search").value !== view.search)
			byId("search").value = view.search;
		byId("search").setAttribute("aria-invalid", Boolean(fault) && !found.frames.includes(1));
		byId("matched").textContent = byId("matched").title = found ? matchedText(scene) : "";
		byId("fault").hidden = !fault;
		byId("fault").textContent = fault && `Taken as plain text, since it is no regular expression: ${fault}.`;
	}

	listOwners(measure) {
		const { model } = this;
		const values = model.owners.map(() => 0);
		model.forEachEntry(measure, null, (stack, slice, owner, value) => (values[owner] += value));
		const whole = values.reduce((a, b) => a + b, 0);
		const groups = OWNER_FIELDS.map(([label, field]) => {
			const sums = new Map();
			model.owners.forEach((owner, index) => sums.set(owner[field], (sums.get(owner[field]) || 0) + values[index]));
			sums.delete("");
			const group = make("optgroup", [], { label, hidden: !sums.size });
			for (const [name, value] of [...sums].sort((a, b) => b[1] - a[1]))
				group.append(make("option", `${name} (${formatPercent(value, whole)} of all)`,
					{ value: `${field}:${name}`, filter: { [field]: name } }));
			return group;
		});
		byId("owner").replaceChildren(make("option", "All processes", { value: "" }), ...groups);
	}

	listColours() {
		const { frames, kinds, comparison } = this.model;
		const present = new Set(frames.map(frame => frame.kind));
		const shown = [...kinds].filter(([kind]) => present.has(kind) && (!comparison || kind === "marker"));
		for (const [colour, meaning] of comparison ? [...VERDICTS, ...shown] : shown)
			byId("legend").append(withSwatch(make("li", meaning), colour));
	}
}
