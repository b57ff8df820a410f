/* Writes the man pages, the completions and commands.md into a folder laid out as share/ is. */
#include "generate.h"

#include <unistd.h>

#include "base/text.h"

static void write_to(const char *path)
{
    if (fflush(stdout) != 0 || ferror(stdout) || !freopen(path, "w", stdout)) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) != 0) {
        fputs("usage: generate FOLDER\n", stderr);
        return EXIT_FAILURE;
    }
    write_to("man/man1/cutline.1");
    generate_man_page(&help_overview);
    for (size_t i = 0; commands[i]; i++) {
        char *path = text_format("man/man1/cutline-%s.1", commands[i]->name);
        write_to(path);
        generate_man_page(commands[i]);
        free(path);
    }
    write_to("bash-completion/completions/cutline");
    generate_bash_completion();
    write_to("zsh/site-functions/_cutline");
    generate_zsh_completion();
    write_to("commands.md");
    generate_markdown();
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
