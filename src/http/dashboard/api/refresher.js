import { ApiError } from "./client.js";

const GAP_MS = 200;

/**
 * Makes a function that asks for `load` to run. Runs never overlap, so answers arrive in order; a burst of requests
 * costs one more run; and a run that met a passing failure is repeated.
 * @param {() => Promise<void>} load
 * @param {(error: unknown) => void} onRefusal
 */
export function refresher(load, onRefusal) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      let gap = GAP_MS;
      try {
        await load();
      } catch (error) {
        if (error instanceof ApiError && error.isTransient) [wanted, gap] = [true, 5 * GAP_MS];
        else onRefusal(error);
      }
      await new Promise((resolve) => setTimeout(resolve, gap));
    }
    running = false;
  };
}
