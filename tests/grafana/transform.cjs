// Runs panels' transformations with Grafana's own code, for tests/e2e/test_monitoring.py.
//
// Standard input is a list of panels, each target with the `result` that Prometheus gave for it.
// Standard output has, for each panel, the frames that it would draw: each is a list of names with their values.
const { readFileSync } = require("node:fs");
const { JSDOM } = require("jsdom");

// The library expects a browser as it loads.
const { window } = new JSDOM("", { url: "http://localhost/" });
Object.assign(globalThis, { window, document: window.document });

const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

// Grafana's front end registers them so, and it skips a transformation that is not registered.
grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(grafana.standardTransformers))].map((transformer) => ({
    id: transformer.id,
    name: transformer.name,
    transformation: async () => transformer,
  })),
);

// As the Prometheus data source shapes an instant query in the format "table".
function tableOf({ refId, format, result }, isOnlyTarget) {
  if (format !== "table") throw new Error(`query ${refId} is transformed, but is not a table`);
  const labels = [...new Set(result.flatMap((series) => Object.keys(series.metric)))].sort();
  const field = (name, type, read) => ({ name, type, values: result.map(read) });
  return grafana.createDataFrame({
    refId,
    fields: [
      field("Time", "time", (series) => series.value[0] * 1000),
      ...labels.map((label) => field(label, "string", (series) => series.metric[label] ?? "")),
      field(isOnlyTarget ? "Value" : `Value #${refId}`, "number", (series) => Number(series.value[1])),
    ],
  });
}

async function framesOf({ targets, transformations }) {
  for (const { id } of transformations) grafana.standardTransformersRegistry.get(id);
  const tables = targets.map((target) => tableOf(target, targets.length === 1));
  const frames = await lastValueFrom(grafana.transformDataFrame(transformations, tables));
  return frames.map((frame) =>
    // Pairs, since an object would put the names that are numbers first.
    frame.fields.map((field) => [grafana.getFieldDisplayName(field, frame, frames), field.values]),
  );
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(framesOf)).then((all) => console.log(JSON.stringify(all)));
