/*
 * Joins the parts. Each asks the address for a change; the address gives the new view; and then
 * each shows the scene of that view. Back, Forward and a link take the same way.
 */
/* global Address, Calls, Controls, Graph, Model, Pointer, Scene, Table, Timebar, byId, listenToKeys */
"use strict";

function start() {
	const model = new Model(JSON.parse(byId("data").textContent));
	const address = new Address(show);
	const graph = new Graph(byId("graph"));
	const pointer = new Pointer(graph, address);
	const timebar = model.times.length > 1 ? new Timebar(model, address) : null;
	/* The graph comes late, as it takes the room that the others leave. */
	const parts = [new Controls(model, address), timebar, new Calls(address), new Table(model, address), graph, pointer];
	let scene = null;

	function show(view) {
		scene = new Scene(model, view, scene);
		for (const part of parts.filter(Boolean))
			part.show(scene);
	}

	function repaint() {
		graph.layOut();
		graph.draw();
		if (timebar)
			timebar.draw();
	}

	/* The theme is the reader's own, so a link does not carry it. */
	byId("theme").onclick = () => {
		const root = document.documentElement;
		root.className = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
		repaint();
	};
	document.body.classList.toggle("comparison", Boolean(model.comparison));
	address.read();
	listenToKeys(address, pointer);
	matchMedia("(prefers-color-scheme: dark)").onchange = repaint;
	new ResizeObserver(repaint).observe(graph.element);
}

start();
