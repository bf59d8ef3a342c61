import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Stands in for Amazon MSK: a token is a URL with a SigV4 signature. The file KEY_ID.key has that key's user, secret
 * and session token, a line each. Each key id that signs in is added to the file signed-in.
 */
public class IamValidator implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    private Path folder;
    private String region;

    @Override
    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
        var options = entries.getFirst().getOptions();
        folder = Path.of((String) options.get("folder"));
        region = (String) options.get("region");
    }

    @Override
    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        for (var callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation)) {
                throw new UnsupportedCallbackException(callback);
            }
            try {
                validation.token(validate(validation.tokenValue()));
            } catch (IOException | GeneralSecurityException | RuntimeException refusal) {
                validation.error("invalid_token", null, null);
            }
        }
    }

    private Token validate(String token) throws IOException, GeneralSecurityException {
        var url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
        var query = new TreeMap<String, String>();
        for (var pair : url.getRawQuery().split("&")) {
            var parts = pair.split("=", 2);
            query.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
        }
        var signature = query.remove("X-Amz-Signature");
        require(query.remove("User-Agent") != null && query.get("Action").equals("kafka-cluster:Connect"));
        require(url.getHost().equals("kafka." + region + ".amazonaws.com"));

        var keyId = query.get("X-Amz-Credential").split("/")[0];
        var key = Files.readAllLines(folder.resolve(keyId + ".key"));
        require(query.getOrDefault("X-Amz-Security-Token", "").equals(key.get(2)));
        require(signature.equals(sign(url.getHost(), query, key.get(1))));

        var made = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX").parse(query.get("X-Amz-Date"), Instant::from);
        var expires = made.plusSeconds(Long.parseLong(query.get("X-Amz-Expires")));
        require(expires.isAfter(Instant.now()) && !expires.isAfter(made.plusSeconds(900)));
        Files.writeString(folder.resolve("signed-in"), keyId + "\n", StandardOpenOption.APPEND);
        return new Token(token, Set.of(), expires.toEpochMilli(), key.get(0), made.toEpochMilli());
    }

    private String sign(String host, Map<String, String> query, String secret) throws GeneralSecurityException {
        var time = query.get("X-Amz-Date");
        var scope = List.of(time.substring(0, 8), region, "kafka-cluster", "aws4_request");
        var sorted = query.entrySet().stream()
                .map(pair -> pair.getKey() + "=" + URLEncoder.encode(pair.getValue(), UTF_8))
                .collect(Collectors.joining("&"));
        var request = String.join("\n", "GET", "/", sorted, "host:" + host, "", "host", sha256(""));
        var key = ("AWS4" + secret).getBytes(UTF_8);
        for (var part : scope) {
            key = hmac(key, part);
        }
        var text = String.join("\n", "AWS4-HMAC-SHA256", time, String.join("/", scope), sha256(request));
        return HexFormat.of().formatHex(hmac(key, text));
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        var mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes(UTF_8));
    }

    private static String sha256(String text) throws GeneralSecurityException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    }

    private static void require(boolean condition) throws GeneralSecurityException {
        if (!condition) {
            throw new GeneralSecurityException("refused");
        }
    }

    @Override
    public void close() {}
}
