/* Points at the graph's frames, with the mouse or with the arrow keys, and says what they are. */
/* exported Pointer */
/* global ROW_HEIGHT, byId, describeNode, showTooltip */
"use strict";

class Pointer {
	constructor(graph, address) {
		Object.assign(this, { graph, address });
		const { canvas, element } = graph;
		canvas.onpointermove = event => this.hover(event.pointerType === "touch" ? null : event);
		canvas.onpointerleave = () => this.hover(null);
		canvas.onclick = event => {
			const node = this.nodeAt(event);
			this.setCursor(null);
			if (node)
				address.change(graph.scene.zoomTo(node));
		};
		element.onfocus = () => this.setCursor(element.matches(":focus-visible") ? graph.scene.zoomed : null);
		element.onblur = () => this.setCursor(null);
	}

	show() {
		this.hover(this.mouse);
		this.showStatus();
	}

	showStatus() {
		const { scene, cursor } = this.graph;
		byId("status").textContent = describeNode(scene, cursor || scene.zoomed).join("  \u00b7  ");
	}

	nodeAt({ clientX, clientY }) {
		const { element, rows } = this.graph;
		const { left, top } = element.getBoundingClientRect();
		const row = rows[Math.floor((clientY - top + element.scrollTop) / ROW_HEIGHT)] || [];
		const box = row.find(({ x, width }) => clientX - left >= x && clientX - left < x + width);
		return box ? box.node : null;
	}

	hover(mouse) {
		const { graph } = this;
		const node = mouse ? this.nodeAt(mouse) : null;
		this.mouse = mouse;
		if (node !== graph.hovered) {
			graph.hovered = node;
			graph.draw();
		}
		graph.canvas.style.cursor = node ? "pointer" : "";
		showTooltip(node && describeNode(graph.scene, node), mouse);
	}

	setCursor(node) {
		this.graph.cursor = node;
		this.graph.draw();
		this.showStatus();
	}

	/* Where an arrow key leads: to the caller, the widest callee, or a neighbour. */
	nodeTowards(key) {
		const { cursor, rows, scene } = this.graph;
		const row = (cursor && rows[cursor.depth]) || [];
		const index = row.findIndex(box => box.node === cursor);
		if (index < 0)
			return scene.zoomed;
		if (key === "ArrowUp")
			return cursor.parent || cursor;
		if (key !== "ArrowDown")
			return (row[index + (key === "ArrowLeft" ? -1 : 1)] || row[index]).node;
		const below = (rows[cursor.depth + 1] || []).filter(box => box.node.parent === cursor);
		return below.length ? below.reduce((a, b) => (b.width > a.width ? b : a)).node : cursor;
	}

	move(key) {
		const { element } = this.graph;
		const node = this.nodeTowards(key), top = node.depth * ROW_HEIGHT;
		element.focus();
		element.scrollTop = Math.min(Math.max(element.scrollTop, top + ROW_HEIGHT - element.clientHeight), top);
		this.setCursor(node);
	}

	zoom() {
		const { cursor, scene } = this.graph;
		this.address.change(scene.zoomTo(cursor || scene.zoomed));
	}
}
