import assert from "node:assert/strict";
import { test } from "node:test";
import { event, logLine, panel, sees, seesEventCount, serve, watch } from "./browser.mjs";

/** Ten events, which between them grow every list on the page. */
function round(n) {
  const ids = { taskId: `task-${n}`, toolCallId: `call-${n}` };
  return [
    event("phase-start", { phase: `phase-${Math.floor(n / 100)}` }),
    event("task-start", { ...ids, phase: `phase-${Math.floor(n / 100)}`, name: `Task ${n}` }),
    event("tool-start", { ...ids, operation: "evaluate" }),
    event("tool-result", { ...ids, result: { n } }),
    event("generation-complete", { generation: n, bestFitness: n, meanFitness: n / 2, worstFitness: 0 }),
    event("memory-store", { key: `key-${n}` }),
    event("error-occurred", { id: `error-${n}`, message: "slow" }),
    event("checkpoint-created", { name: `save-${n}` }),
    { type: "TEXT_MESSAGE_CHUNK", messageId: `message-${n}`, delta: "Going on." },
    logLine(n === 4321 ? 'a "Needle" (at last)' : `hay ${n}`),
  ];
}

test("a mission of 100,000 events renders in a bounded page, and can be searched and scrolled", async (t) => {
  const server = await serve(t);
  const mission = await server.startMission();
  for (let batch = 0; batch < 20; batch++) {
    await mission.emit(...Array.from({ length: 500 }, (_, n) => round(batch * 500 + n)).flat());
  }
  const page = await watch(t, server, mission);
  const log = page.getByRole("listbox", { name: "Events" });
  await seesEventCount(page, "100,001 events");
  await sees(log, "hay 9999");
  await sees(panel(page, "Fitness"), "Generation 9999");
  const elements = await page.locator("*").count();
  assert(elements < 3000, `the page has ${elements} elements`);

  await page.keyboard.press("/");
  await page.keyboard.type('"needle" (AT');
  await seesEventCount(page, "1 of 100,001 events");
  await log.getByRole("option").click();
  await sees(page.locator(".event"), '"seq": 43221');
  await mission.emit(logLine('one more "needle" (at the end)'));
  await seesEventCount(page, "2 of 100,002 events");

  await page.getByLabel("Search events").fill("");
  await sees(log, "one more");
  await log.evaluate((box) => box.scrollTo(0, box.scrollHeight / 2));
  await sees(log, "hay 5000");
  await mission.emit(logLine("does not move the reader"));
  await seesEventCount(page, "100,003 events");
  await sees(log, "hay 5000");
  await log.press("Home");
  await sees(page.locator(".event"), '"type": "mission-created"');
});
