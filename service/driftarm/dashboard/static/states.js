// A bandit's or the service's state, as a pill or with its cause.
import { el, withCode } from "./dom.js";

export const isTrouble = ({ level }) => level === "error" || level === "warning";
export const pill = ({ level, label }) => el("span", { class: `pill ${level}` }, label);
export const notice = ({ level, label, cause }) =>
  el("li", { class: level }, el("b", {}, `${label}. `), el("span", {}, withCode(cause)));
