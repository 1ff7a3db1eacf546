// Switches between the light and dark themes. The board follows the system's setting until the user
// chooses the other theme.

const THEME_KEY = "agentflow.theme";
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

/** Applies the theme that the user chose, or the system's theme if there is no choice. */
export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

/** Switches to the other theme. Switching back to the system's theme deletes the stored choice. */
export function switchTheme() {
  const next = (localStorage.getItem(THEME_KEY) ?? systemTheme()) === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, next);
  applyTheme();
}
