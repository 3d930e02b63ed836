import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { until } from "./wait.mjs";

/** Runs a program until it prints `listening on URL`. `lines` is its stdout so far. */
export async function startListener(command, args, options) {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const exited = once(child, "exit").finally(() => process.off("exit", kill));

  const lines = [];
  let log = "";
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  child.stderr.on("data", (text) => {
    log += text;
  });
  const url = await until(`${command} listens`, () => {
    if (child.exitCode !== null) throw new Error(`${command} exited with ${child.exitCode}:\n${log}`);
    return lines.join("\n").match(/^listening on (\S+)/m)?.[1];
  });
  async function stop(signal = "SIGTERM") {
    child.kill(signal);
    await exited;
  }
  return { url, lines, log: () => log, stop };
}
