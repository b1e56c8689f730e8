// What a caller writes must compile, and what the service would refuse must not.
import type { components } from "./driftarm.js";

type Schemas = components["schemas"];

export function reads(info: Schemas["BanditInfo"], lift: Schemas["Lift"], batch: Schemas["DecisionResults"]) {
  const decisions: number = info.stats.decisions;
  const low: number | null = lift.low;
  return [decisions, low, batch.results.map((each) => ("error" in each ? each.error.code : each.probability))];
}

// @ts-expect-error A reply has `slots` only if the request had.
export const slots = (decision: Schemas["Decision"]): object | null => decision.slots;

export const patch: Schemas["BanditConfigPatch"] = { policy: { restart: { rounds: 9 } }, rewards: { events: { click: null } } };
// @ts-expect-error
export const misspelt: Schemas["BanditConfigPatch"] = { rollout: { shares: 1 } };
// @ts-expect-error
export const noReward: Schemas["RewardRequest"] = { id: "a" };
// @ts-expect-error
export const noRadius: Schemas["DecideRequest"] = { action_set: { kind: "ball", center: [0] } };
