import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startListener } from "./listener.mjs";
import { until } from "./wait.mjs";

/** The binary under test, on a free loopback port, with a folder and a database of its own. */
export class Server {
  #env;
  #process;

  /** `config` is the text of its missions.toml. With `token`, that is its operator token, and `call` sends it. */
  static async start({ config = "", env = {}, token } = {}) {
    assert(process.env.MISSIONS_BIN, "MISSIONS_BIN is not set: start this suite with tests/e2e/run");
    const server = new Server();
    server.folder = await mkdtemp(join(tmpdir(), "missions-e2e-"));
    server.token = token;
    server.#env = { ...process.env, ...env, ...(token && { MISSIONS_TOKEN: token }) };
    await writeFile(join(server.folder, "missions.toml"), config);
    await server.#listen("127.0.0.1:0");
    return server;
  }

  async #listen(address) {
    const options = { cwd: this.folder, env: this.#env };
    this.#process = await startListener(process.env.MISSIONS_BIN, ["serve", "--listen", address], options);
    this.url = this.#process.url;
  }

  get log() {
    return this.#process.log();
  }

  /** Comes back on the same port and database. */
  async restart(signal = "SIGKILL") {
    await this.#process.stop(signal);
    await this.#listen(new URL(this.url).host);
  }

  async stop() {
    await this.#process.stop();
    await rm(this.folder, { recursive: true });
  }

  /** The JSON answer of a request that has to succeed. */
  async call(method, path, body) {
    const headers = this.token ? { authorization: `Bearer ${this.token}` } : {};
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** Without an `agent` in the request, this is a record for the test to emit to. */
  async startMission(request = {}) {
    return new Mission(this, (await this.call("POST", "/api/mission/start", request)).missionId);
  }

  /** Newest first. */
  async missionsOf(threadId) {
    const { missions } = await this.call("GET", `/api/missions?thread=${encodeURIComponent(threadId)}`);
    return missions.map(({ missionId }) => new Mission(this, missionId));
  }
}

export class Mission {
  #server;
  #path;

  constructor(server, id) {
    this.id = id;
    this.#server = server;
    this.#path = `/api/mission/${id}`;
  }

  streamUrl(format = "native") {
    return `${this.#server.url}${this.#path}/stream?format=${format}`;
  }

  emit(...events) {
    return this.#server.call("POST", `${this.#path}/events`, events);
  }

  abort(reason) {
    return this.#server.call("POST", `${this.#path}/abort`, { reason });
  }

  answer(inputId, value) {
    return this.#server.call("POST", `${this.#path}/input`, { inputId, value });
  }

  status() {
    return this.#server.call("GET", `${this.#path}/status`);
  }

  /** The first page of its log. */
  async events() {
    return (await this.#server.call("GET", `${this.#path}/events`)).events;
  }

  /** Waits for a snapshot with these fields, and returns it. */
  reaches(fields) {
    return until(`mission ${this.id} has ${JSON.stringify(fields)}`, async () => {
      const snapshot = await this.status();
      return Object.entries(fields).every(([key, value]) => snapshot[key] === value) && snapshot;
    });
  }
}
