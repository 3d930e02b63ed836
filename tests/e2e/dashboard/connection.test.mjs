import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  event,
  logLine,
  newPage,
  outputLines,
  panel,
  sees,
  seesConnection,
  seesEventCount,
  seesStatus,
  serve,
  visit,
  watch,
} from "./browser.mjs";
import { startRelay } from "./relay.mjs";

for (const signal of ["SIGKILL", "SIGTERM"]) {
  test(`a page recovers from a restart by ${signal}, with no event doubled`, async (t) => {
    const server = await serve(t);
    const mission = await server.startMission();
    await mission.emit(logLine("one"), logLine("two"));
    const page = await watch(t, server, mission);
    await seesEventCount(page, "3 events");

    await page.context().route("**/stream?*", (route) => route.abort());
    await server.restart(signal);
    await seesConnection(page, "Reconnecting");
    await seesStatus(page, "Executing");
    await mission.emit(logLine("three"));
    await page.context().unroute("**/stream?*");

    await seesConnection(page, "Live");
    await mission.emit(logLine("four"), event("mission-complete", { success: true }));
    await seesStatus(page, "Completed");
    await seesEventCount(page, "6 events");
    assert.deepEqual(await outputLines(page), ["one", "two", "three", "four"]);
  });
}

for (const how of ["close", "reset"]) {
  test(`a connection cut mid-frame by ${how} reads as reconnecting, and the page goes on`, async (t) => {
    const server = await serve(t);
    const relay = await startRelay(t, server);
    const mission = await server.startMission();
    await mission.emit(logLine("before"));
    const page = await watch(t, relay, mission);
    await seesEventCount(page, "2 events");

    relay.cutAt("in half", how);
    await mission.emit(logLine("just before"), logLine("torn in half"), logLine("missed"));
    await seesConnection(page, "Reconnecting");
    await seesStatus(page, "Executing");
    assert(await button(page, "Abort").isVisible());

    relay.restore();
    await seesConnection(page, "Live");
    await seesEventCount(page, "5 events");
    assert.deepEqual(await outputLines(page), ["before", "just before", "torn in half", "missed"]);
  });
}

test("a connection that is silent for 45 s is replaced", async (t) => {
  const server = await serve(t);
  const relay = await startRelay(t, server);
  const mission = await server.startMission();
  const page = await newPage(t);
  await page.clock.install();
  await page.goto(`${relay.url}/mission/${mission.id}`);
  await seesEventCount(page, "1 event");

  relay.mute();
  await mission.emit(logLine("unheard"));
  await seesStatus(page, "Executing");
  assert.deepEqual(await outputLines(page), []);
  const reconnection = page.waitForRequest("**/stream?after=1", { timeout: 30_000 });
  await page.clock.fastForward(45_000);
  await reconnection;
  await sees(panel(page, "Output"), "unheard");
});

test("a hidden tab gives up its connection, and catches up when it is shown", async (t) => {
  const server = await serve(t);
  const mission = await server.startMission();
  await mission.emit(logLine("seen"));
  const page = await watch(t, server, mission);
  await seesEventCount(page, "2 events");
  // A headless browser never hides a tab by itself.
  const setHidden = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };

  await page.evaluate(setHidden, true);
  await mission.emit(logLine("while away"));
  await mission.reaches({ viewers: 0 });
  await page.evaluate(setHidden, false);
  await mission.reaches({ viewers: 1 });
  await seesEventCount(page, "3 events");
  assert.deepEqual(await outputLines(page), ["seen", "while away"]);
});

test("the list catches up on what ended or was deleted while it was cut off", async (t) => {
  const server = await serve(t);
  const relay = await startRelay(t, server);
  const ending = await server.startMission({ title: "Ends unseen" });
  const doomed = await server.startMission({ title: "Deleted unseen" });
  const page = await visit(t, relay.url);
  await sees(page, "Deleted unseen");

  relay.cutAt("unseen", "reset");
  await ending.abort();
  await seesConnection(page, "Reconnecting");
  await doomed.abort();
  await server.call("DELETE", `/api/mission/${doomed.id}`);
  relay.restore();

  await sees(page.getByRole("row", { name: "Ends unseen" }), "Aborted");
  assert.deepEqual(await page.locator("tbody a").allTextContents(), ["Ends unseen"]);
});
