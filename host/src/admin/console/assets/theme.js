// Switches between the light and the dark theme. Until the reader has chosen one, the system's applies.

const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
}

export function toggleTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", isDark ? "light" : "dark");
  restoreTheme();
}
