/* The keys that work all over the page. The dialog in page.html lists them. */
/* exported listenToKeys */
/* global byId */
"use strict";

const BUTTON_KEYS = new Map([["i", "invert"], ["f", "tabulate"], ["t", "theme"], ["0", "reset"], ["?", "explain"]]);

function listenToKeys(address, pointer) {
	document.onkeydown = event => {
		const { key, target } = event;
		const onGraph = target === byId("graph") || target === document.body;
		const isTyping = target.matches("input, select");
		if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || byId("keys").open)
			return;
		if (key === "Escape")
			address.undo();
		else if (key === "Enter" && target === byId("search"))
			byId("graph").focus();
		else if (key === "Enter" && onGraph)
			pointer.zoom();
		else if (key.startsWith("Arrow") && onGraph)
			pointer.move(key);
		else if (key === "/" && !isTyping)
			byId("search").select();
		else if (BUTTON_KEYS.has(key) && !isTyping)
			byId(BUTTON_KEYS.get(key)).click();
		else
			return;
		event.preventDefault();
	};
}
