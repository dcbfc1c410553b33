import type { BrokerSetting } from "../../config/kinds/broker.ts";

/** One connection to one stream or topic. It never tries again: after a failure it is closed, and another is opened. */
export interface Broker {
  /** What each partition holds now. A stream is one partition. */
  spans(): Promise<BrokerRange[]>;
  /** Gives the place of each message. A broker that we must trim keeps at least its latest `keep`. */
  append(messages: BrokerMessage[], keep: number): Promise<BrokerPosition[]>;
  close(): Promise<void>;
}

export type OpenBroker = (setting: BrokerSetting, topic: string) => Promise<Broker>;

/** What a worker reads. */
export interface BrokerMessage {
  jti: string;
  handle: string;
  skill?: string;
  /** Which delivery a claim would be, from 1. */
  delivery: number;
}

/** `position` counts all the messages that its partition has had before, so it goes back only when data is lost. */
export interface BrokerPosition {
  partition: string;
  position: number;
}

/** The positions from `start` up to, but without, `end`. */
export interface BrokerRange {
  partition: string;
  start: number;
  end: number;
}
