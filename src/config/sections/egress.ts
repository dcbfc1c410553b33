import ipaddr from "ipaddr.js";
import * as z from "zod";
import { list } from "../units.ts";

export type AddressRange = ReturnType<typeof ipaddr.parseCIDR>;

const allowed = z
  .string()
  .toLowerCase()
  .refine(
    (entry) => rangeOf(entry) !== undefined || /^(\*\.)?[\w-]+(\.[\w-]+)*$/.test(entry),
    "expected an address, a range such as 10.0.0.0/8, or a host name",
  );

export const egressSettings = {
  egress: z
    .strictObject({
      allow: list(allowed).default([]).describe("Private addresses, ranges such as 10.0.0.0/8, and host names."),
    })
    .prefault({})
    .describe("Where callers and agents may make us connect."),
};

/** The range that an entry of `egress.allow` stands for. Returns undefined for a host name. */
export function rangeOf(entry: string): AddressRange | undefined {
  const cidr = entry.includes("/") ? entry : `${entry}/${entry.includes(":") ? 128 : 32}`;
  return /[.:]/.test(entry) && ipaddr.isValidCIDR(cidr) ? ipaddr.parseCIDR(cidr) : undefined;
}
