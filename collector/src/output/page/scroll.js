// Keeps each view's scroll with its entry in the browser's history. The browser would restore it before the view has loaded.

const SAVE_AFTER_MS = 100;

/** Where the view is yet to be scrolled to. @type {number | undefined} */
let wanted = history.state?.scroll;
let saving = 0;

function save() {
  clearTimeout(saving);
  if (wanted === undefined) history.replaceState({ scroll: scrollY }, "");
}

/** For a view that has just been entered. @param {number} otherwise Where to go if the reader has not been here. */
export function enterScroll(otherwise) {
  clearTimeout(saving);
  wanted = history.state?.scroll ?? otherwise;
}

/** Call it after each drawing. @param {boolean} isLoaded Nothing more is coming that makes the view longer. */
export function restoreScroll(isLoaded) {
  if (wanted === undefined) return;
  scrollTo(0, wanted);
  if (isLoaded) wanted = undefined;
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(save, SAVE_AFTER_MS);
});
addEventListener("beforeunload", save);
// Before a link is followed, while the entry is still this view's.
addEventListener("click", save, { capture: true });
// Once the reader scrolls, the view stays where they put it.
for (const input of ["wheel", "touchmove", "keydown"]) {
  addEventListener(
    input,
    () => {
      wanted = undefined;
    },
    { passive: true, capture: true },
  );
}
