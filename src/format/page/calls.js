/* The chosen function: its whole name, and its callers and callees within the zoomed frame. */
/* exported Calls */
/* global byId, changeCells, formatCount, make, nameButtons, shareCell, sidesText, sumNeighbours, verdictOf,
	withSwatch, zoomedName */
"use strict";

const NEIGHBOUR_ROWS = 100;

class Calls {
	constructor(address) {
		Object.assign(this, { address, scene: null });
		byId("unchoose").onclick = () => address.change({ function: "" });
	}

	show(scene) {
		const old = this.scene, { model, chosen, rows } = scene;
		this.scene = scene;
		byId("calls").hidden = chosen < 0;
		if (chosen < 0 || (old && old.chosen === chosen && old.rows === rows))
			return;
		const row = rows.find(({ index }) => index === chosen);
		byId("chosen").textContent = model.frames[chosen].name;
		byId("sums").textContent = row ? this.sumsText(row) : `It is not in ${zoomedName(scene)}.`;
		this.list("callers", row, -1);
		this.list("callees", row, 1);
		byId("calls").scrollTop = 0;
	}

	sumsText({ frame, self, total }) {
		const { model, measure } = this.scene;
		const where = frame.module ? `In ${frame.module}. ` : "";
		if (model.comparison)
			return `${where}Total ${sidesText(measure, total)}. Self ${sidesText(measure, self)}.`;
		return `${where}Self ${measure.amount(self.after)}. Shares are of its total, ${measure.quantity(total.after)}.`;
	}

	list(id, row, side) {
		const { selection, zoomed } = this.scene;
		const all = row ? sumNeighbours(selection, zoomed.stacks, row.index, side) : [];
		const shown = all.slice(0, NEIGHBOUR_ROWS), buttons = nameButtons(shown);
		const table = byId(id);
		table.hidden = !all.length;
		table.caption.textContent = (side < 0 ? "Callers" : "Callees") +
			(all.length > shown.length ? `: the largest ${shown.length} of ${formatCount(all.length)}` : "");
		table.tBodies[0].replaceChildren(...shown.map((neighbour, place) => this.line(neighbour, buttons[place], row)));
	}

	line({ frame, index, total }, button, chosenRow) {
		const { model, measure } = this.scene;
		const verdict = model.comparison && verdictOf(model.comparison, total);
		const cells = verdict ? changeCells(measure, total, verdict)
			: [make("td", measure.amount(total.after)), shareCell(measure, total.after, chosenRow.total.after)];
		button.disabled = frame.kind === "process";
		return make("tr", [...cells, make("td", withSwatch(button, verdict || frame.kind))], {
			onclick: button.disabled ? null : () => {
				this.address.change({ function: model.token(index) });
				byId("chosen").focus();
			},
		});
	}
}
