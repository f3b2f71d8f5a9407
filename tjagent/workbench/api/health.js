import { exchange, reachable } from "./http.js";
import { backOff } from "./stream.js";

/** Whenever the service is away, keep trying it, so that the page notices its return. */
export function watchHealth() {
  reachable.subscribe(async () => {
    for (let failures = 0; !reachable.peek(); failures++) {
      await backOff(failures);
      await exchange("/health", {}).catch(() => null);
    }
  });
}
