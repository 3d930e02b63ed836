import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Server } from "../support/server.mjs";
import { assertEndedAs, watchWithAll } from "./every-client.mjs";
import { randomLog } from "./random-log.mjs";

const LOGS = Number(process.env.RANDOM_LOGS ?? 300);

const server = await Server.start();
after(() => server.stop());

/** What the clients have against this log, if anything. */
async function objection({ events, ending }) {
  const mission = await server.startMission();
  if (events.length) await mission.emit(...events);
  await (ending ? mission.emit(ending) : mission.abort());
  const { status } = await mission.status();
  try {
    assertEndedAs(status, await watchWithAll(mission).finished);
  } catch (error) {
    return error.message;
  }
}

/** Drops each event that the objection does not need. */
async function shrink({ events, ending }) {
  let needed = events;
  for (const event of events.toReversed()) {
    const fewer = needed.filter((other) => other !== event);
    if (await objection({ events: fewer, ending })) needed = fewer;
  }
  return { events: needed, ending };
}

test(`every client reads ${LOGS} random, ill-ordered and malformed logs to their true ending`, async () => {
  for (let seed = 1; seed <= LOGS; seed++) {
    const log = randomLog(seed);
    if (await objection(log)) {
      const smallest = await shrink(log);
      assert.fail(`seed ${seed}: ${JSON.stringify(smallest)}\n${await objection(smallest)}`);
    }
  }
});
