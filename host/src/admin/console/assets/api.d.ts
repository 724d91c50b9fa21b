/** What the routes under /api answer. */

export interface Edge {
  from: string;
  to: string;
  total: number;
}

export interface Part {
  name: string;
  kind: string;
  counts: Record<string, number>;
  filtered: number;
  skipped: number;
  deadLettered: number;
}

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

export interface Overview {
  time: number;
  weir: string;
  namespace: string;
  instance: string;
  isConnected: boolean;
  applications: Application[];
  cluster: Cluster | null;
}

export interface LogRecord {
  time: string;
  level: string;
  message: string;
  application?: string;
  part?: string;
  traceId?: string;
  attributes?: object;
}

export interface Summary {
  id: string;
  began: number;
  ended: number;
  events: number;
  applications: string[];
  first: string;
  failure: string | null;
}

export interface Trace {
  began: number;
  lasts: number;
  count: number;
  logs: LogRecord[];
  moments: {
    after: number;
    event: {
      application: string;
      version: string;
      name: string;
      isFailure: boolean;
      username: string | null;
      payload: string | null;
    };
  }[];
}

export interface Letter {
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
  /** A few seconds older, for rates. */
  earlier: Overview;
  /** What follows the page's name in the address. */
  subject: string;
  query: URLSearchParams;
}
