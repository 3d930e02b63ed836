import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../support/wait.mjs";
import { button, event, panel, sees, seesStatus, serve, visit } from "./browser.mjs";

const seesTitles = (page, titles) =>
  until(
    `the list is ${titles}`,
    async () => String(await page.locator("tbody a").allTextContents()) === String(titles),
  );

test("the list follows a mission from its start to its deletion", async (t) => {
  const server = await serve(t);
  const page = await visit(t, server.url);
  await sees(page, "No missions yet");

  const mission = await server.startMission({ title: "Reindex", phases: ["read", "write"] });
  const row = page.getByRole("row", { name: "Reindex" });
  await sees(row, "Planning");
  await mission.emit(event("phase-start", { phase: "read" }));
  await sees(row, "25%");
  await mission.emit(event("mission-complete", { success: false, errorMessage: "disk full" }));
  await sees(row, "Failed");
  await sees(row, "disk full");
  await server.call("DELETE", `/api/mission/${mission.id}`);
  await sees(page, "No missions yet");
});

test("status, agent and text filter the list, and survive a reload", async (t) => {
  const server = await serve(t);
  await (await server.startMission({ title: "Old" })).abort();
  await server.startMission({ title: "Search", agent: "evolve", params: { paceMs: 60_000 } });
  const page = await visit(t, server.url);
  await seesTitles(page, ["Search", "Old"]);

  await button(page, "Aborted").click();
  await seesTitles(page, ["Old"]);
  await page.reload();
  await seesTitles(page, ["Old"]);
  await button(page, "All").click();
  await page.getByLabel("Filter by agent").selectOption("evolve");
  await seesTitles(page, ["Search"]);
  await page.getByLabel("Filter by agent").selectOption("");
  await button(page, "All").press("/");
  await page.keyboard.type("OLD");
  await seesTitles(page, ["Old"]);
});

test("missions beyond the first page are loaded on request", async (t) => {
  const server = await serve(t);
  await (await server.startMission({ title: "The oldest" })).abort();
  for (let n = 0; n < 100; n++) await server.startMission();
  const page = await visit(t, server.url);
  await button(page, "Load older missions").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 100);
  await button(page, "Load older missions").click();
  await sees(page, "The oldest");
});

test("the start form names what is wrong with its parameters, and then starts the agent", async (t) => {
  const server = await serve(t);
  const page = await visit(t, server.url);
  await button(page, "New mission").click();
  await page.getByLabel("Title").fill("Orbits");
  for (const [params, problem] of [
    ["{seed", "not JSON"],
    ["[1]", "JSON object"],
    ['{"population":0}', "population"],
  ]) {
    await page.getByLabel("Parameters").fill(params);
    await button(page, "Start").click();
    await sees(page.getByRole("alert"), problem);
  }
  await page.getByLabel("Parameters").fill('{"paceMs":0,"generations":10}');
  await button(page, "Start").click();

  await seesStatus(page, "Completed");
  await sees(page.getByRole("heading"), "Orbits");
  await sees(panel(page, "Fitness"), "Generation 10");
  const { missions } = await server.call("GET", "/api/missions");
  assert.equal(missions.length, 1);
  await sees(panel(page, "Result"), missions[0].result.formula);
});
