export interface Difference {
  action: 'create' | 'update' | 'replace' | 'delete';
  reason: string;
  /** What would be lost for good. Such a change needs consent by resource id. */
  dataLoss?: string;
}

export interface Change extends Difference {
  id: string;
}
