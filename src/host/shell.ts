/** Shell text in which every value has been quoted. Only `sh` makes one. */
export class Script {
  readonly text: string;

  private constructor(text: string) {
    this.text = text;
  }

  /**
   * Each value becomes exactly one word, whatever it holds, and a list becomes one word per item.
   * A Script is inserted as it is, and a list of Scripts one to a line.
   */
  static sh(this: void, parts: TemplateStringsArray, ...values: Value[]): Script {
    return new Script(String.raw({ raw: parts }, ...values.map(render)));
  }
}

type Value = string | number | Script | string[] | Script[];

export const sh = Script.sh;

function render(value: Value): string {
  if (value instanceof Script) return value.text;
  if (Array.isArray(value)) return value.map(render).join(value[0] instanceof Script ? '\n' : ' ');
  return quote(String(value));
}

export function quote(word: string): string {
  if (word.includes('\0')) throw new Error('a shell word cannot hold a zero byte');
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
