import { type SettingInfo, settingsIn } from "./declare.ts";
import type { Shape, ValueType } from "./values.ts";

interface MapSchema {
  type: string[];
  additionalProperties: false;
  properties: Record<string, object>;
}

const emptyMap = (): MapSchema => ({ type: ["object", "null"], additionalProperties: false, properties: {} });

/** A JSON Schema for editors. It has only the plain form of each value: a file may also use others, such as a quoted number. */
export function jsonSchemaOf(type: ValueType<unknown>): object {
  const settings = settingsIn(type);
  if (settings.length > 0) return nest(settings);
  const { items, additionalProperties, ...shape } = (type.meta()?.shape ?? {}) as Shape;
  return {
    ...shape,
    ...(items && { items: jsonSchemaOf(items) }),
    ...(additionalProperties && { additionalProperties: jsonSchemaOf(additionalProperties) }),
  };
}

function nest(settings: SettingInfo[]): MapSchema {
  const root = emptyMap();
  for (const { path, type, help, default: defaultValue } of settings) {
    const parent = path.slice(0, -1).reduce((map, step) => {
      map.properties[step] ??= emptyMap();
      return map.properties[step] as MapSchema;
    }, root);
    parent.properties[path.at(-1) as string] = { description: help, default: defaultValue, ...jsonSchemaOf(type) };
  }
  return root;
}
