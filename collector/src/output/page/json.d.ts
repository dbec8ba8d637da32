// The parts of docs/metrics/json.md that the page reads. Only the type checker loads this file.

export type Severity = "warning" | "critical";

/** Whom something is about, as far as that applies. */
export interface Subject {
  actor_system?: string;
  process?: string;
  actor_type?: string;
  pid?: string;
}

export type ActorId = Required<Subject>;
export type Name = Pick<ActorId, "actor_type" | "pid">;

export interface Problem extends Subject {
  severity: Severity;
  text: string;
  runbook?: string;
  reason?: string;
  chain?: Chain;
  incident?: string;
}

export interface Occurrence {
  began: number;
  last_seen: number;
}

export interface Incident extends Subject, Occurrence {
  id: string;
  title: string;
  severity: Severity;
  runbook: string;
  why?: string;
  root_place?: string;
  ending?: string;
  crashed?: boolean;
  panicked_at?: string;
  count: number;
  occurrences: Occurrence[];
  worst_occurrence: Occurrence;
  culprits: string[];
  victims: string[];
  victim_count: number;
  locks: string[];
  culprit_types: string[];
  victim_types: string[];
  alert_names: string[];
}

export interface Incidents {
  incidents: Incident[];
}

export interface Frame {
  function: string;
  place?: string;
}

export interface Trace {
  what: string;
  own: Frame[];
  libraries: Frame[];
}

export interface Step {
  text: string;
  traces?: Trace[];
}

export interface Chain {
  cause: string;
  root_place?: string;
  steps: Step[];
}

export interface Alert {
  name: string;
  severity: Severity;
  since: number;
  labels: Subject & { reason?: string };
  summary: string;
  cause?: string;
  runbook_url: string;
  recovered?: boolean;
  incident?: string;
}

export interface State {
  word: string;
  tone: Severity | "calm" | "ended";
  rank: number;
}

export interface Wait {
  actor: Name;
  on: Name;
  root: Name;
  for: string;
  deadlocked: boolean;
}

interface Queues<T> {
  user?: T;
  system?: T;
}

export interface Actor {
  pid: string;
  state?: State;
  mailbox_queue_length?: Queues<number>;
  mailbox_queue_length_peak?: Queues<number>;
  mailbox_capacity?: number;
  mailbox_queue_dwell_percentile_seconds?: Queues<{ p50?: number; p95?: number; p99?: number }>;
  mailbox_oldest_message_age_seconds?: number;
  mailbox_stalled_seconds?: number;
  mailbox_overdue_seconds?: number;
  mailbox_oldest_ask_age_seconds?: number;
  mailbox_refusing_seconds?: number;
  mailbox_suspension_state?: number;
  handler_running_seconds?: number;
  stall_info?: { cause: string; message_type?: string; waiting_on?: string; root?: string };
  message_type?: string;
  enqueued_per_second?: number;
  dequeued_per_second?: number;
  actors_waiting?: number;
  messages_behind?: number;
}

export interface ActorType {
  actor_type: string;
  mailboxes?: number;
  dwell_distribution?: Record<"messages" | "p50" | "p90" | "p99" | "p99_9" | "p99_99" | "max", number>;
  actors?: Actor[];
  actors_left_out?: number;
}

export interface Process {
  actor_system: string;
  process: string;
  status: string;
  last_seen: number;
  untracked_mailboxes?: number;
  waits?: Wait[];
  actor_types?: ActorType[];
  locks?: { name: string; lock_waiters: number; lock_contended_total: number }[];
  watched_tasks?: number;
}

export interface ListedGroup {
  count: number;
  shortest_seconds?: number;
  longest_seconds?: number;
  kind: string;
  name: string;
  spawned?: string;
  state: string;
  awaits?: Trace[];
  thread?: string;
  stack?: Trace;
  locks?: { text: string }[];
}

export interface TaskListing {
  count: number;
  not_traced: number;
  left_out: number;
  groups: ListedGroup[];
  lost_wake_ups?: { text: string }[];
  limits?: string[];
  modules?: { path: string; build_id: string }[];
}

export interface ProcessTasks extends Pick<Process, "actor_system" | "process" | "status" | "last_seen"> {
  frozen?: boolean;
  process_start_time_seconds: number;
  tasks?: TaskListing;
}

export interface Tasks {
  time: number;
  processes: ProcessTasks[];
}

export interface Report {
  version: number;
  time: number;
  problems: Problem[];
  alerts: Alert[];
  incidents?: Incident[];
  processes: Process[];
}

export interface Point {
  time: number;
  length?: number;
  p95?: number;
}

export interface Series extends Subject {
  points: Point[];
}

export interface History {
  step_seconds: number;
  series: Series[];
  dwell_bounds_seconds: number[];
  dwell: { time: number; counts: number[] }[];
}
