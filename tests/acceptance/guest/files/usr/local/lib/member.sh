# Answers one HTTP request with the address at which it arrived.
while read -r line && [ ${#line} -gt 1 ]; do :; done
printf 'HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s' ${#SOCAT_SOCKADDR} "$SOCAT_SOCKADDR"
