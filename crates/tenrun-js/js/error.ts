export type ErrorKind =
  /** A file, an input or a call is wrong. */
  | "invalid"
  /** A picture needs an option that the model does not show, and that would be wrong to guess. */
  | "unstated"
  | "unsupported"
  | "io"
  /** Memory ran out, or a model passed a limit. */
  | "limit"
  | "timeout"
  | "cancelled"
  /** The GPU is missing, or has failed. */
  | "device"
  /** A bug in tenrun. The model is disposed of. */
  | "internal";

export class TenrunError extends Error {
  override readonly name = "TenrunError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function invalid(message: string): TenrunError {
  return new TenrunError("invalid", message);
}

export function messageOf(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}
