import { chromium } from "playwright-core";
import { findBinary } from "../../src/testing/binaries.ts";

const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

export function startBrowser() {
  const executablePath = process.env.CHROMIUM ?? findBinary("chromium") ?? findBinary("chromium-browser");
  if (!executablePath) throw new Error("install Chromium, or give its path in CHROMIUM");
  return chromium.launch({ executablePath, args: OFFLINE });
}
