import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { Server } from "../support/server.mjs";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

export const event = (type, data = {}) => ({ type, data });
export const logLine = (message) => event("log", { level: "info", message });

export async function serve(t, options) {
  const server = await Server.start(options);
  t.after(() => server.stop());
  return server;
}

/** A page with a profile of its own. An uncaught error or a breach of the content policy fails the test. */
export async function newPage(t, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  t.after(async () => {
    await page.close();
    // Thrown from here, a failure would skip the hooks that stop the servers.
    t.after(() => assert.deepEqual(faults, []));
  });
  return page;
}

export async function visit(t, url, options) {
  const page = await newPage(t, options);
  await page.goto(url);
  return page;
}

export const watch = (t, { url }, mission, options) => visit(t, `${url}/mission/${mission.id}`, options);

export const panel = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (page, name) => page.getByRole("button", { name, exact: true });

export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const seesStatus = (page, status) => sees(page.locator(".title .badge"), status);
export const seesConnection = (page, state) => sees(page.locator("#connection"), state);
export const seesViewers = (page, count) => sees(page.locator('[data-fact="Viewers"] dd'), new RegExp(`^${count}$`));
export const seesEventCount = (page, text) => panel(page, "Event log").getByText(text, { exact: true }).waitFor();

export const outputLines = (page) => panel(page, "Output").locator("[data-level]").allTextContents();

export async function signIn(page, token) {
  await page.getByLabel("Access token").fill(token);
  await page.keyboard.press("Enter");
}
