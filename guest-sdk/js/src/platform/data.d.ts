/** The module that `build/data.mjs` generates. */
declare module "weir-data" {
  /** Its tables and scripts are given by their names in the archive. */
  export interface LocaleData {
    /** The tags that mean this locale, such as `de` and `de-DE`. */
    tags: string[];
    dates: string;
    zoneNames: string;
    /** The table is `null` if weir cannot sort as the locale does. */
    collation: string;
    /** By the name of a class of `Intl`: FormatJS's tag for the locale, and the script that gives FormatJS the data. */
    formatJs: Record<string, { tag: string; script: string }>;
  }

  /** The first is the default. */
  export const locales: [LocaleData, ...LocaleData[]];

  /** Texts in UTF-8, end to end. `gzipped` is in Base64, and the size and places count the unpacked bytes. */
  export const archive: { gzipped: string; size: number; places: Record<string, [start: number, end: number]> };
}
