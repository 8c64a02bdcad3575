// Asks where one task should run, with nothing from edgepick but its .proto file.
// Usage: node decide.js [HOST:PORT]

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const PROTO = fileURLToPath(new URL("../../proto/edgepick/v1/offloading.proto", import.meta.url));
const TIMEOUT_MS = 2000; // the first call also connects

const { edgepick } = grpc.loadPackageDefinition(protoLoader.loadSync(PROTO, { enums: String, defaults: true }));
const target = process.argv[2] ?? "127.0.0.1:50051";
const service = new edgepick.v1.OffloadingService(target, grpc.credentials.createInsecure());

const query = {
  siteId: "warehouse",
  deviceId: "camera-3",
  taskId: randomUUID(), // a repeated id is taken for a retry
  task: { sizeBits: 2e6, cycles: 2e9, deadlineSeconds: 1 },
  device: { cpuHz: 1e9 },
  edges: [
    { edgeId: "gpu-1", cpuHz: 40e9, uplinkBitsPerSecond: 1e6, loadHistory: [0, 0, 0] },
    { edgeId: "gpu-2", cpuHz: 40e9, uplinkBitsPerSecond: 50e6, loadHistory: [0, 1, 1] },
  ],
};

// A proxy reads this header to send all of a site's calls to one server.
const metadata = new grpc.Metadata();
metadata.set("edgepick-site", encodeURIComponent(query.siteId));

service.decide(query, metadata, { deadline: Date.now() + TIMEOUT_MS }, (error, decision) => {
  service.close();
  if (error) {
    console.error(`no decision from ${target}: ${error.message}`);
    process.exitCode = 1;
  } else {
    console.log(decision.placement, decision.edgeId, `${decision.expectedDelaySeconds.toFixed(3)} s`);
  }
});
