// Light or dark: the system's choice, until the reader makes another.

const STORED = "actorscope-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
// Only the main page has one.
const button = document.getElementById("theme");

/** @type {string | null} */
let choice = null;

const system = () => (systemIsDark.matches ? "dark" : "light");
const other = () => ((choice ?? system()) === "dark" ? "light" : "dark");

function apply() {
  document.documentElement.dataset.theme = choice ?? system();
  if (!button) return;
  button.textContent = other() === "dark" ? "Dark" : "Light";
  button.ariaLabel = `${button.textContent} theme`;
}

/** @param {() => void} use */
function withStorage(use) {
  try {
    use();
  } catch {
    // The browser forbids storage, so the choice lasts until a reload.
  }
}

button?.addEventListener("click", () => {
  // Going back to the system's theme means following it again.
  choice = other() === system() ? null : other();
  withStorage(() => (choice ? localStorage.setItem(STORED, choice) : localStorage.removeItem(STORED)));
  apply();
});
systemIsDark.addEventListener("change", apply);
withStorage(() => {
  choice = localStorage.getItem(STORED);
});
apply();
