import { Effect } from "effect"
import { actions, workflows } from "../../features.gen.ts"

export const cmd = {
  name: "size [folder]",
  description: "Chart the lines of source in each folder",
  run: ([folder]: ReadonlyArray<string>) =>
    Effect.flatMap(workflows["line-counts"]({ folder }), (totals) =>
      actions["bar-chart"]({ bars: totals.map(({ folder, lines }) => ({ label: folder, value: lines })) }),
    ),
}
