/* A correct lab program, written as students write them: scanf, and printf with no fflush.
 * grader.py checks it with `t3 check`, and plants bugs in it by replacing lines. */

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVITER_PORT = 4096, ACCEPTOR_PORT = 4097 };

static char board[9] = ".........";
static struct sockaddr_in remote = {.sin_family = AF_INET};
static int listener;

static void fail(const char *why) {
    printf("%s\n", why);
    exit(EXIT_FAILURE);
}

static bool open_port(int port) {
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_port = htons(port)};
    int on = 1;
    listener = socket(AF_INET, SOCK_DGRAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
    return bind(listener, (struct sockaddr *)&local, sizeof local) == 0;
}

static void send_text(const char *text) {
    int sender = socket(AF_INET, SOCK_DGRAM, 0);
    sendto(sender, text, strlen(text) + 1, 0, (struct sockaddr *)&remote, sizeof remote);
    close(sender);
}

static void receive_text(char text[100]) {
    memset(text, 0, 100);
    recv(listener, text, 99, 0);
}

static bool add_move(const char *move, char mark) {
    if (strlen(move) != 2 || move[0] < 'A' || move[0] > 'C') return false;
    if (move[1] < '1' || move[1] > '3') return false;
    char *square = &board[(move[0] - 'A') * 3 + move[1] - '1'];
    if (*square != '.') return false;
    *square = mark;
    return true;
}

static bool has_won(char mark) {
    static const char *lines[] = {"012", "345", "678", "036", "147", "258", "048", "246"};
    for (int n = 0; n < 8; n++) {
        int count = 0;
        for (int i = 0; i < 3; i++) count += board[lines[n][i] - '0'] == mark;
        if (count == 3) return true;
    }
    return false;
}

static void show_board(void) {
    for (int i = 0; i < 9; i++) printf("%c%c", board[i], i % 3 == 2 ? '\n' : ' ');
}

int main(int argc, char *argv[]) {
    char text[100];
    if (argc != 3) fail("usage: lab_program REMOTE_IP accept|invite");
    bool accepts = strcmp(argv[2], "accept") == 0;
    if (!accepts && strcmp(argv[2], "invite") != 0) fail("The role is accept or invite");
    remote.sin_addr.s_addr = inet_addr(argv[1]);
    remote.sin_port = htons(accepts ? INVITER_PORT : ACCEPTOR_PORT);
    if (!open_port(accepts ? ACCEPTOR_PORT : INVITER_PORT)) fail("Cannot open the port");

    if (accepts) {
        printf("Waiting for an invitation\n");
        receive_text(text);
        if (strcmp(text, "invite") != 0) fail("That was no invitation");
        printf("Invitation received\n");
    } else {
        send_text("invite");
        printf("Invitation sent\n");
    }

    for (int moves = 0; moves < 9; moves++) {
        char mark = moves % 2 == 0 ? 'x' : 'o';
        if (accepts == (moves % 2 == 0)) {
            do {
                printf("Enter your move (%c): ", mark);
                if (scanf("%99s", text) != 1) fail("No more input");
            } while (!add_move(text, mark));
            send_text(text);
        } else {
            receive_text(text);
            if (!add_move(text, mark)) fail("Your opponent made an illegal move");
            printf("Your opponent (%c) moved to %s\n", mark, text);
        }
        show_board();
        if (has_won(mark)) {
            printf("%c won\n", mark);
            return EXIT_SUCCESS;
        }
    }
    printf("The game was a draw\n");
    return EXIT_SUCCESS;
}
