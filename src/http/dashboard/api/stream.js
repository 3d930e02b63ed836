// Follows a stream of server-sent events across lost connections. EventSource cannot send a token, so this uses fetch.

import { ApiError, send } from "./client.js";

/** The server sends a comment every 15 s, so three missed ones mean a dead connection. */
const SILENCE_MS = 45_000;
/** A replay arrives megabytes at a time. It is taken in slices, with a pause for keys and frames after so much work. */
const SLICE_CHARACTERS = 32_768;
const WORK_MS = 20;

/**
 * @typedef {object} Follower
 * @property {() => string} path asked anew for each connection, so that it can carry a cursor
 * @property {(data: string) => void} onData
 * @property {(state: "live" | "reconnecting") => void} onConnection
 * @property {AbortSignal} signal
 */

/** @param {number} failures */
export function backOff(failures) {
  const delay = Math.min(5000, 250 * 2 ** failures) * (0.75 + Math.random() / 2);
  return new Promise((resolve) => setTimeout(resolve, delay));
}

/**
 * Returns once `signal` is aborted, and throws a refusal that a retry would not cure. A closed stream is no ending.
 * @param {Follower} follower
 */
export async function follow(follower) {
  let failures = 0;
  while (!follower.signal.aborted) {
    // Browsers allow six connections per host. Hidden tabs give theirs up, or a seventh tab would never load.
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    try {
      await readConnection(follower, () => {
        failures = 0;
      });
    } catch (error) {
      if (!(error instanceof ApiError && error.isTransient)) throw error;
    }
    if (follower.signal.aborted || document.hidden) continue;
    follower.onConnection("reconnecting");
    await backOff(failures++);
  }
}

/**
 * @param {Follower} follower
 * @param {() => void} onBytes
 */
async function readConnection({ path, onData, onConnection, signal }, onBytes) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let silence = setTimeout(hangUp, SILENCE_MS);
  document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
  signal.addEventListener("abort", hangUp, { signal: connection.signal });
  try {
    const { body } = await send(path(), { headers: { accept: "text/event-stream" }, signal: connection.signal });
    if (!body) return;
    onConnection("live");
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    const parse = frameParser(onData);
    let pausedAt = performance.now();
    for (;;) {
      const chunk = await reader.read().catch(() => null);
      if (!chunk || chunk.done) return;
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      onBytes();
      for (let start = 0; start < chunk.value.length; start += SLICE_CHARACTERS) {
        parse(chunk.value.slice(start, start + SLICE_CHARACTERS));
        if (performance.now() - pausedAt < WORK_MS) continue;
        await new Promise((resolve) => setTimeout(resolve));
        pausedAt = performance.now();
      }
    }
  } finally {
    clearTimeout(silence);
    hangUp();
  }
}

/**
 * A frame counts once its blank line has arrived, so one that a lost connection cut short is dropped.
 * @param {(data: string) => void} onData
 * @returns {(chunk: string) => void}
 */
function frameParser(onData) {
  let unfinishedLine = "";
  /** @type {string[]} */
  let data = [];
  return (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = unfinishedLine + lines[0];
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) {
        data.push(line.slice("data:".length).trim());
      } else if (line.trim() === "" && data.length > 0) {
        onData(data.join("\n"));
        data = [];
      }
    }
  };
}
