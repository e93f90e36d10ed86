// Each shell's script only passes the words on, so it never goes out of date. The reply has one candidate and its
// description per line, or is the single line FILES.
import { homedir } from 'node:os';
import type { Command, Option } from 'commander';
import type { ClusterSpec } from '../config/schema.ts';

const FILES = ':files';

export const SCRIPTS: Record<string, string> = {
  bash: `_launchway() {
  local answer
  answer=$("$1" __complete "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1)
  COMPREPLY=()
  if [ "$answer" = ${FILES} ]; then
    compopt -o default 2>/dev/null
  else
    COMPREPLY=($answer)
  fi
}
complete -F _launchway launchway`,

  zsh: `_launchway() {
  local -a answer
  compset -P '--*='
  answer=(\${(f)"$(\${words[1]} __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $answer == ${FILES} ]]; then
    _files
  else
    answer=(\${answer/$'\\t'/:})
    _describe launchway answer
  fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _launchway launchway`,

  fish: `function __launchway_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] __complete $words[2..-1] "$current" 2>/dev/null)
    if test "$answer" = ${FILES}
        __fish_complete_path "$current"
    else
        string join \\n -- $answer
    end
end
complete -c launchway -f -a '(__launchway_complete)'`,
};

type Candidates = [word: string, meaning?: string][] | typeof FILES;

/** `typed` ends with the word under the cursor. */
export async function completionsFor(program: Command, typed: string[]): Promise<string> {
  // bash splits at "=", and the others do not.
  const words = typed.flatMap((word) => /^(--[\w-]+)=(.*)$/.exec(word)?.slice(1) ?? word);
  const current = (words.pop() ?? '').replace(/^=$/, '');
  const earlier = words.filter((word) => word !== '=');
  const candidates = await candidatesAfter(program, earlier, current);
  if (candidates === FILES) return `${FILES}\n`;
  return candidates
    .filter(([word]) => word.startsWith(current))
    .map((candidate) => `${candidate.join('\t')}\n`)
    .join('');
}

async function candidatesAfter(program: Command, words: string[], current: string): Promise<Candidates> {
  let [command, operands, file] = [program, 0, String(program.getOptionValue('file'))];
  let awaiting: Option | undefined;
  const options = (): Option[] => [...new Set([...command.createHelp().visibleOptions(command), ...program.options])];
  for (const word of words) {
    if (word === '--') return [];
    if (awaiting) {
      if (awaiting.long === '--file') file = word;
      awaiting = undefined;
    } else if (word.startsWith('-')) {
      awaiting = options().find(({ long, short, required }) => required && (word === long || word === short));
    } else {
      const chosen = command.commands.find((each) => each.name() === word);
      if (chosen) command = chosen;
      else operands++;
    }
  }

  if (awaiting) return valuesOf(/<(.*)>/.exec(awaiting.flags)?.[1], file);
  if (current.startsWith('-')) return options().map(({ long = '', description }) => [long, description]);
  if (command.commands.length > 0) return command.commands.map((each) => [each.name(), each.description()]);
  const declared = command.registeredArguments;
  return valuesOf((declared[operands] ?? declared.find(({ variadic }) => variadic))?.name(), file);
}

/** `kind` is the name of the value's placeholder in the help. */
async function valuesOf(kind: string | undefined, file: string): Promise<Candidates> {
  const plain = (words: readonly string[]): Candidates => words.map((word) => [word]);
  switch (kind) {
    case 'file':
    case 'path':
    case 'bundle':
    case 'images':
      return FILES;
    case 'shell':
      return plain(Object.keys(SCRIPTS));
    case 'architectures':
      return plain(['amd64', 'arm64']);
    case 'source':
      return plain(['upstream', 'packages']);
    case 'platform':
      return plain((await import('../providers/index.ts')).PROVIDERS.map(({ type }) => type));
    case 'node':
    case 'nodes': {
      const [spec, { providerOf }] = await Promise.all([specIn(file), import('../providers/index.ts')]);
      return ((spec && providerOf(spec).nodes?.named(spec)) ?? []).map(({ name, role }) => [name, role]);
    }
    case 'names':
      return plain((await specIn(file))?.components.flatMap(({ name, use }) => name ?? use ?? []) ?? []);
    default:
      return [];
  }
}

async function specIn(file: string): Promise<ClusterSpec | undefined> {
  const { loadClusterFile } = await import('../run/cluster-file.ts');
  return loadClusterFile(file.replace(/^~(?=\/)/, homedir), { checkPaths: false }).then(
    ({ spec }) => spec,
    () => undefined,
  );
}
