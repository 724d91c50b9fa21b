import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** The Chromium on the PATH, kept from its own errands on the network. */
export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}
