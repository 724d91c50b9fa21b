// The types of what the routes under /api answer. Times that are numbers are milliseconds since the epoch.

/** A way that messages take. Each end is `topic:<name>` or `part:<name>`. */
export interface Edge {
  from: string;
  to: string;
  total: number;
}

/** A part, with what it has counted on this instance. */
export interface Part {
  name: string;
  kind: string;
  counts: Record<string, number>;
  filtered: number;
  skipped: number;
  deadLettered: number;
}

/** An application that runs on this instance. */
export interface Application {
  name: string;
  version: string;
  revision: number;
  guarantee: string;
  state: string;
  problem: string | null;
  total: number;
  parts: Part[];
  edges: Edge[];
}

/** What the control topic says of all instances and applications. */
export interface Cluster {
  leader: string | null;
  instances: { id: string; version: string; runs: string; lastHeard: string; applications: string[] }[];
  applications: {
    name: string;
    version: string;
    revision: number;
    state: string;
    instances: number;
    lag: number | null;
    lastError: string | null;
  }[];
}

/** The answer of /api/overview. */
export interface Overview {
  time: number;
  weir: string;
  namespace: string;
  instance: string;
  isConnected: boolean;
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
  failure: string | null;
}

/** The answer of /api/traces/{corr}. `moments` may have fewer events than `count`. */
export interface Trace {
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
  event: {
    application: string;
    version: string;
    name: string;
    isFailure: boolean;
    username: string | null;
    /** JSON text. */
    payload: string | null;
  };
}

/** An item of /api/dead-letters/{application}. */
export interface DeadLetter {
  time: number;
  part: string;
  version: string;
  error: string;
  origin: string;
  traceId: string | null;
  value: string | null;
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
