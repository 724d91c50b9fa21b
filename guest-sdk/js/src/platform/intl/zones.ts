/** A time zone's offset and name at any moment. `build/zones.mjs` makes the data. */

import { nativeParse } from "../../json/native.ts";
import { refuse } from "../../refusal.ts";
import { table } from "../archive.ts";
import { memoize } from "../memo.ts";

/** All periods but the last. Each has a length and an offset in seconds; the first length counts from 1970. */
export interface PackedPeriods {
  steps: [length: number, offset: number][];
  /** Indexes in `steps`. */
  order: number[];
  lastOffset: number;
}

export interface ZoneData {
  /** By every name in lower case: the zone's id, and its index in `periods`. */
  ids: Record<string, [id: string, index: number]>;
  /** The JSON of `PackedPeriods`. */
  periods: string[];
}

/** A short and a long name for each offset. */
type NamesByOffset = Record<number, string[]>;

/** A zone's names from some moment on. */
export interface Era {
  from: number;
  names: NamesByOffset;
}

/** The names in one locale. */
export interface ZoneNames {
  /** Such as `GMT+9`, which also serves where a zone has no name. */
  ofOffsets: NamesByOffset;
  /** By id, the JSON of its eras. */
  ofZones: Record<string, string>;
}

export interface Zone {
  id: string;
  /** In seconds east of UTC. */
  offsetAt(time: number): number;
}

/** The local zone. */
export const UTC: Zone = { id: "UTC", offsetAt: () => 0 };

/** The calendar repeats after 400 years, with its weekdays. */
export const CALENDAR_CYCLE = Date.UTC(2400, 0) - Date.UTC(2000, 0);
/** The data has one whole cycle from here, in which each zone follows its last rule. */
const LAST_CYCLE = Date.UTC(2100, 0);
const FIXED_OFFSET = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/;

const zoneData = (): ZoneData => table("zones");
const parseEras = memoize((json: string): Era[] => JSON.parse(json));

export const zoneIds = (): string[] => [...new Set(Object.values(zoneData().ids).map(([id]) => id))].sort();

/** Throws a `RangeError` for a name that IANA's database lacks. */
export const findZone = memoize((name: string): Zone => {
  const [, sign, hours, minutes = "00"] = FIXED_OFFSET.exec(name) ?? [];
  if (sign) {
    const offset = Number(`${sign}60`) * (Number(hours) * 60 + Number(minutes));
    return { id: `${sign}${hours}:${minutes}`, offsetAt: () => offset };
  }
  const { ids, periods } = zoneData();
  const entry = Object.hasOwn(ids, name.toLowerCase()) && ids[name.toLowerCase()];
  if (!entry) throw new RangeError(`Invalid time zone specified: ${name}`);
  return { id: entry[0], offsetAt: unpack(nativeParse(periods[entry[1]] as string) as PackedPeriods) };
});

function unpack({ steps, order, lastOffset }: PackedPeriods): Zone["offsetAt"] {
  const untils: number[] = [];
  const offsets: number[] = [];
  let until = 0;
  for (const index of order) {
    const step = steps[index] as [number, number];
    until += step[0] * 1000;
    untils.push(until);
    offsets.push(step[1]);
  }

  return (anyTime) => {
    const time = anyTime < LAST_CYCLE ? anyTime : LAST_CYCLE + ((anyTime - LAST_CYCLE) % CALENDAR_CYCLE);
    let [low, high] = [0, untils.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (time < (untils[middle] as number)) high = middle;
      else low = middle + 1;
    }
    return offsets[low] ?? lastOffset;
  };
}

/** `style` is a value of the option `timeZoneName`. */
export function nameOfZone({ ofOffsets, ofZones }: ZoneNames, zone: Zone, time: number, style: string): string {
  const offset = zone.offsetAt(time);
  const eras = style.endsWith("Offset") ? [] : parseEras(ofZones[zone.id] ?? "[]");
  const names = eras.findLast(({ from }) => from <= time)?.names[offset] ?? ofOffsets[offset];
  const name = names?.[style.startsWith("long") ? 1 : 0];
  return name ?? refuse(`weir has no name for this offset of ${zone.id}; leave out \`timeZoneName\``);
}
