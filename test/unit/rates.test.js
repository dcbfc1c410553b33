import { expect, test } from "vitest";
import { Rates } from "../../src/dispatch/limits/rates.ts";

test("a rate allows its whole amount at once, and comes back evenly", () => {
  const [rates, rate] = [new Rates(), { amount: 3, period: 60_000 }];
  for (let i = 0; i < 3; i++) {
    expect(rates.wait("a", rate, 0)).toBe(0);
    rates.take("a", rate, 0);
  }
  expect([0, 15_000, 20_000].map((now) => rates.wait("a", rate, now))).toEqual([20_000, 5000, 0]);
});

test("among very many callers, the longest unseen are forgotten", () => {
  const [rates, rate] = [new Rates(), { amount: 1, period: 1000 }];
  for (let i = 0; i <= 100_000; i++) rates.take(String(i), rate, 0);
  expect(["0", "100000"].map((key) => rates.wait(key, rate, 0))).toEqual([0, 1000]);
});
