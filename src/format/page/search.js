/* What the text in the search box means. */
/* exported parseSearch */
"use strict";

/*
 * A name matches the text as a regular expression, or holds it as it is: C++ names are full of
 * brackets. Case matters only if a capital is typed, and "\S" is none. `fault` says why the text
 * is no regular expression.
 */
function parseSearch(text) {
	const letters = text.replace(/\\./g, "");
	const flags = letters === letters.toLowerCase() ? "i" : "";
	const literal = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
	try {
		const pattern = new RegExp(text, flags);
		return { matches: name => pattern.test(name) || literal.test(name), fault: "" };
	} catch (error) {
		return { matches: name => literal.test(name), fault: error.message.split(": ").pop().toLowerCase() };
	}
}
