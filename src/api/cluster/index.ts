/** `featuresmith/cluster`: durable runs across machines, on Effect Cluster and PostgreSQL. Needs `@effect/sql-pg`. */
export { Cluster, type SubmitOptions, type Submitted } from "./client.ts"
export { ClusterError, type ClusterOptions } from "./job.ts"
export { workerLayer, type WorkerOptions } from "./worker.ts"
