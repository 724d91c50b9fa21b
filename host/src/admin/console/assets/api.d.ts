// The types of what the routes under /api answer. Times that are numbers are milliseconds since the epoch.

/** A way that messages take. Each end is `topic:<name>` or `part:<name>`. */
export interface Edge {
  from: string;
  to: string;
  kind: "messages" | "lookups" | "late";
  /** A guest's lookups are not counted. */
  total: number | null;
}

/** A part, with what it has counted on this instance. */
export interface Part {
  name: string;
  kind: string;
  title: string | null;
  hasState: boolean;
  /** Whether it has windows or timers. */
  hasTime: boolean;
  /** Those whose rates its box shows. */
  subpartsInBox: string[];
  counts: Record<string, number>;
  filtered: number;
  skipped: number;
  deadLettered: number;
}

/** An application that runs on this instance. */
export interface Application {
  name: string;
  team: string | null;
  version: string;
  revision: number;
  title: string | null;
  description: string | null;
  guarantee: string;
  /** The worst on any instance. */
  state: string;
  problem: string | null;
  total: number;
  parts: Part[];
  edges: Edge[];
  /** Those that its manifest describes. */
  topics: Topic[];
  /** The names of those that it declares. */
  metrics: string[];
}

export interface Topic {
  name: string;
  format: string | null;
  keyFormat: string | null;
}

/** What the control topic says of all instances and applications. */
export interface Cluster {
  leader: string | null;
  instances: { id: string; version: string; runs: string; lastHeard: string; applications: string[] }[];
  applications: {
    name: string;
    team: string | null;
    /** What `weir debug` has put in force. */
    debug: { until: string } | null;
    version: string;
    revision: number;
    state: string;
    instances: number;
    lag: number | null;
    lastError: string | null;
    /** By whom and when. */
    paused: string | null;
    timeLags: TimeLag[];
  }[];
}

/** How far a part's time is behind the clock, in its slowest task on any instance. */
export interface TimeLag {
  part: string;
  lagMillis: number;
  /** It has none while all its source partitions are idle. Of a silent one nothing is heard. */
  heldBackBy: { topic: string; partition: number; silent: boolean } | null;
}

/** The answer of /api/overview. */
export interface Overview {
  time: number;
  weir: string;
  namespace: string;
  instance: string;
  /** The team whose token has opened the console. */
  team: string | null;
  isConnected: boolean;
  followsDeployments: boolean;
  applications: Application[];
  cluster: Cluster | null;
}

/** An item of /api/logs. */
export interface LogRecord {
  time: string;
  level: string;
  message: string;
  application?: string;
  part?: string;
  traceId?: string;
  spanId?: string;
  attributes?: object;
}

/** An item of /api/traces. */
export interface TraceSummary {
  id: string;
  began: number;
  ended: number;
  events: number;
  applications: string[];
  first: string;
  last: string;
  failure: string | null;
}

/** The answer of /api/traces-by-key. */
export interface KeyMatches {
  traces: TraceSummary[];
  hasMore: boolean;
  /** Why there may be none, with code in backticks. */
  advice: string;
}

/** The answer of /api/traces/{trace}. `moments` has the first `shown` of `count` events, in the tree's order. */
export interface Trace {
  id: string;
  /** What to add if there are no events. */
  hint: string | null;
  shown: number;
  began: number;
  lasts: number;
  count: number;
  logs: LogRecord[];
  moments: Moment[];
}

/** An event of a trace. */
export interface Moment {
  /** Milliseconds since the trace's first event. */
  after: number;
  spanId: string | null;
  /** The id of its parent, if that is not among the events. */
  outsideParent: string | null;
  placement: "root" | "next" | "branch" | "lastBranch";
  /** How many forks are above it, and for the first of those, whether they have another branch further down. */
  level: number;
  openForks: boolean[];
  hasChildren: boolean;
  copies: number;
  /** Those that its parent does not have. */
  details: Record<"reason" | "source" | "key" | "correlation" | "component", string | null>;
  event: {
    application: string;
    version: string;
    name: string;
    isFailure: boolean;
    links: { traceId: string; spanId: string }[];
    username: string | null;
    /** JSON text. */
    payload: string | null;
  };
}

/** An item of /api/dead-letters/{application}. */
export interface DeadLetter {
  id: string;
  time: number;
  part: string;
  side: string | null;
  /** What failed had waited for its time. */
  isDue: boolean;
  version: string;
  error: string;
  origin: string;
  traceId: string | null;
  value: string | null;
  /** Whether it has its record. */
  isWhole: boolean;
  /** Why the value is shown as its bytes. */
  undecoded: string | null;
}

/** The answer of /api/dead-letter-causes/{application}. */
export interface Causes {
  groups: CauseGroup[];
  /** Whether earlier open letters were left out. */
  hasMore: boolean;
}

/** The open dead letters of one part whose errors differ only in their values. */
export interface CauseGroup {
  part: string;
  cause: string;
  /** For `--error`. */
  filterText: string | null;
  count: number;
  first: number;
  last: number;
}

/** An item of /api/history/{application}. */
export interface Revision {
  revision: number;
  time: string;
  action: string;
  version: string | null;
  digest: string | null;
  user: string | null;
  machine: string | null;
  cause: string | null;
}

/** The answer of /api/state/{application}. */
export interface StateItems {
  time: number;
  items: StateItem[];
  hasMore: boolean;
}

export interface StateItem {
  kind: string;
  key: string;
  details: Record<string, unknown>;
  /** JSON text, which may be cut short. */
  value: string;
}

/** The answer of /api/metrics/{application}. */
export interface Metrics {
  time: number;
  /** Whether this instance keeps the totals of the declared metrics. */
  hasTotals: boolean;
  declared: Metric[];
  ages: Metric[];
}

/** What one series has measured, or several together. A counter's `count` is zero. */
export interface Sums {
  count: number;
  sum: number;
}

export interface Series extends Sums {
  /** A value for each of the metric's labels. The overflow series has none. */
  labels: string[] | null;
}

/** One metric of one part. */
export interface Metric {
  name: string;
  part: string;
  unit: string;
  description: string;
  isHistogram: boolean;
  labels: string[];
  seriesCount: number;
  all: Sums;
  largest: Series[];
  rest: Sums | null;
  /** Those of all series together. The last has no bound. */
  buckets: {
    upTo: number | null;
    count: number;
    exemplar: { value: number; began: number; traceId: string; spanId: string } | null;
  }[];
}

/** What a page is drawn from. */
export interface View {
  overview: Overview;
  /** An overview that is a few seconds older, for rates. */
  earlier: Overview;
  /** What follows the page's name in the address. */
  subject: string;
  query: URLSearchParams;
}
